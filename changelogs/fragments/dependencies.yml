---
minor_changes:
  - The role and playbook ``deps`` write a lock file with each chart's version and SHA-256, and each URL's SHA-256. Every
    command then refuses other bytes, and a run that finds them in the cache asks no repository.
  - With ``deps_outdated`` and ``deps_upgrade``, the role ``deps`` lists and takes newer versions. The folder
    ``examples/renovate`` has presets for Renovate.
  - With ``deps_vendor`` and ``deps_images``, the role ``deps`` prepares an install that has no internet.
  - A run fetches each chart repository's index once, and keeps the charts in ``~/.cache/slipway/downloads``.
bugfixes:
  - A plan's list of images now has those in arguments, variables, ConfigMaps and custom resources. It missed an image
    that follows a flag such as ``--engine-image``.
breaking_changes:
  - A file that has the platform file's name with the extension ``.lock`` is now read as its lock file. If another tool
    keeps a file of that name there, rename one of the two.
