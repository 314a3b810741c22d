---
minor_changes:
  - The manual has a tutorial, a page of the ideas, a guide for each task, and a reference with every key and variable.
    ``make sandbox`` opens a shell in which the examples run.
bugfixes:
  - A plan names the updates that a rollback would leave, such as those of CRDs.
  - A key of ``helm`` that is indented too little is named as such.
  - A run that differs from its approved plan no longer ends with the advice to run the same command again.
  - A component whose objects were all kept no longer reads "no objects" in the closing lines.
