name: acl_complete_tear
body_part: knee
description: A complete (grade 3) tear of the anterior cruciate ligament.
grouping: structure
structure: acl
terms:
  - ACL
  - anterior cruciate ligament*
  - anterior cruciate
  - anterior and posterior cruciate*
  - cruciate*
ignore: [posterior cruciate*]
classes:
  present:
    - Complete tear of the ACL.
    - The anterior cruciate ligament is ruptured.
  absent:
    - The ACL is intact.
    - Partial tear of the anterior cruciate ligament.
    - Low-grade sprain of the ACL.
when_unmentioned: absent
