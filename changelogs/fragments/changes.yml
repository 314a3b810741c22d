---
minor_changes:
  - platform - a CRD's upgrade is checked against its instances. ``allow_breaking`` overrides a refusal, and dropping a
    stored version migrates the instances first.
  - platform - under ``replace``, a larger claim template grows a StatefulSet's claims and keeps its Pods, and a renamed
    object gets what its predecessor holds.
  - platform - a broken Pod that blocks a StatefulSet's rollout is deleted.
bugfixes:
  - platform - a dropped or changed field that the server keeps is repaired, or named in a failure.
  - platform - a default, an edited list entry or a null no longer blocks an update.
  - platform - handing ``replicas`` to an autoscaler no longer shrinks the workload.
  - platform - an object that its own manifest pauses no longer uses up the timeout.
  - platform - a Secret's value can be changed to an empty one.
  - platform - a run that is refused while another run is under way waits for that run and checks again, since it may have seen half of its work.
