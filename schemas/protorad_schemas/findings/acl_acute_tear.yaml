name: acl_acute_tear
body_part: knee
description: A recent tear of the anterior cruciate ligament, partial or complete.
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
    - Acute tear of the ACL.
    - The anterior cruciate ligament is torn and edematous.
  absent:
    - The ACL is intact.
    - Chronic tear of the anterior cruciate ligament.
    - Mucoid degeneration of the ACL.
when_unmentioned: absent
