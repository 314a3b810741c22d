---
minor_changes:
  - Trials may use Katib's ``File`` collector. Its sidecar runs BusyBox, or ``operator_trial_sidecar_image``.
  - Trials may have ``earlyStoppingRules``.
  - A failed Trial's message quotes the last lines of its log. For a Pod that uses Secrets, that needs the annotation
    ``slipway.dev/quote-log``.
  - The annotation ``slipway.dev/shell-command`` runs a Trial's command in a shell, as Katib does.
  - A Trial's conditions may use array indexes, and ``<``, ``<=``, ``>`` and ``>=``.
  - The operator reports a deletion that Katib's finalizer holds, and removes a finalizer that the setting
    ``trial_remove_finalizer`` names.
bugfixes:
  - A metric whose last sample is ``nan`` or ``inf`` has no ``latest`` value. If it is the objective, the Trial ends as
    ``MetricsUnavailable``.
  - A job that printed very fast, or whose log could not be read for a while, lost samples with no ``LogGap`` Event.
  - A job that printed nothing in its first minute was reported to have a gap in its log.
  - A new Trial whose ``goal`` is not a number is refused.
  - A Trial whose job has ended without matching either condition fails, where it used to run for ever.
  - A Trial that printed ``train/loss`` for the metric ``loss`` is told so.
  - The operator waits 2 minutes before it takes over from Katib's controller, and never fails an Experiment's Trial for
    what only Katib can do.
