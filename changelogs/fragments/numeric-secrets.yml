---
security_fixes:
  - A secret chart value that is a long number is masked also where helm prints it as a float, as in ``1.2345678e+07``.
