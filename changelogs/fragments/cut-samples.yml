---
breaking_changes:
  - A Trial's sample such as ``1,200`` was read as 1, and could pass a gate. It is now kept whole, and a gate that
    depends on it fails and quotes it. Have your test print its numbers without separators.
bugfixes:
  - A Trial's filter that matches only the start of a number, such as ``1.2`` of ``1.2e3``, now gives the whole number.
