---
minor_changes:
  - The manual has a tutorial, guides and a reference. ``make sandbox`` opens the shell that the tutorial uses.
bugfixes:
  - A run that differs from its approved plan no longer ends with the advice to run the same command again.
  - A component whose objects were all kept no longer reads "no objects" in the closing lines.
