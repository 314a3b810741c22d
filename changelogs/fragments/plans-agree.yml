---
bugfixes:
  - A plan passed a node port that moves between components, although the run could not free it in time, and refused a
    move that the run would make. Both now go by ``needs``, and the error names the component that must go first.
  - A plan by an account that may only read failed on an update that needs a patch, as when an image loses the tag ``latest``.
  - A chart whose ``lookup`` needs what an earlier chart brings in the same run was refused, if that one stores no release.
