---
minor_changes:
  - platform - a component's templates can use the outputs of the components that it needs, as ``slipway_outputs``.
    An output with ``sensitive`` may come from a Secret.
  - platform - ``generated`` values are made once, kept in the cluster, and read as ``slipway_generated``.
  - platform - ``patches``, ``exclude`` and ``image_mirrors`` change what any source gives, and a plan lists its images.
  - platform - ``include`` shares components between platforms.
  - platform - ``restart_on_change`` rolls the workloads whose ConfigMaps or Secrets change.
  - platform - an error in a component's keys names the component's file and line.
bugfixes:
  - platform - an output that is not known is refused, where a ``default`` on it was deployed.
  - platform - lookups start at the platform file.
  - platform - a random entry in ``vars`` has one value for all components.
