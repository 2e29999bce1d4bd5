name: lung_nodule_risk
body_part: chest
description: High when a lung nodule needs work-up now or within three months.
modality: CT
grouping: impression
terms:
  - nodul*
  - micronodul*
  - mass
  - masses
  - masslike
  - lesion*
  - opacit*
  - tumor*
  - tumour*
  - cancer*
  - carcinoma*
  - adenocarcinoma*
  - malignan*
  - neoplas*
  - metasta*
  - lung rads
  - lungrads
  - SPN
  - GGN
classes:
  low:
    - No suspicious pulmonary nodule.
    - Stable small nodules need no follow-up.
    - A 5 mm nodule may be followed with CT in 12 months.
    - Thyroid nodule, for which biopsy is recommended.
  high:
    - Spiculated nodule suspicious for malignancy.
    - Solid 12 mm lung nodule. PET/CT or biopsy is recommended.
    - Follow-up CT in 3 months is advised for the growing nodule.
when_unmentioned: low
