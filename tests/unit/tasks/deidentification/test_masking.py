"""Masking examples. Every name, number and address is synthetic."""

import pytest

from protorad_tasks.deidentification.masking import deidentify_text

EXPECTED_BY_TEXT = {
    # People
    "PATIENT: SMALL, JOHN A   SEX: M": "PATIENT: [NAME]   SEX: M",
    "Name: Brook Field   Age: 54": "Name: [NAME]   Age: 54",
    "Ordering Provider:\nCastellanos, Ruy": "Ordering Provider:\n[NAME]",
    "Signed by Xiomara de la Cruz-Whitfield, M.D.": "Signed by [NAME], M.D.",
    "Reported by NGUYEN THI LAN": "Reported by [NAME]",
    "R. Stone\nRadiologist": "[NAME]\nRadiologist",
    "results d/w dr patel": "results d/w dr [NAME]",
    "Her daughter Hope was present.": "Her daughter [NAME] was present.",
    "Discussed with Drs. Long and Short. Long head intact.": (
        "Discussed with Drs. [NAME] and [NAME]. Long head intact."
    ),
    "Dr. Smith Small effusion is noted.": "Dr. [NAME] Small effusion is noted.",
    "Seen with Anna S., who fell.": "Seen with [NAME], who fell.",
    "Seen with Anna S. No fracture.": "Seen with [NAME]. No fracture.",
    "Re: Siobhán Ní Bhriain's knee": "Re: [NAME]'s knee",
    "Dr. Quorvath called. QUORVATH agrees.": "Dr. [NAME] called. [NAME] agrees.",
    "Dr. Jones saw the Jones fracture.": "Dr. [NAME] saw the Jones fracture.",
    "Schmorl node, Modic 1 change, Tarlov cyst. Discussed with Dr. Baker. Baker cyst.": (
        "Schmorl node, Modic 1 change, Tarlov cyst. Discussed with Dr. [NAME]. Baker cyst."
    ),
    # Dates and ages
    "CT 3/4/21, 2021-03-04T10:22:11Z, 04.03.2021, 6/2019.": "CT [DATE], [DATE], [DATE], [DATE].",
    "Tuesday, 4 March 2025; 07-JUL-1958; Dec '19.": "[DATE]; [DATE]; [DATE].",
    "born june third nineteen fifty two": "born [DATE]",
    "Seen in June. 2 nodules.": "Seen in [DATE]. 2 nodules.",
    "Fell on 3/14. DOB: 1931.": "Fell on [DATE]. DOB: [DATE].",
    "Dated March\n4, 2021.": "Dated [DATE]\n[DATE].",
    "A 92-year-old, aged ninety-one, 93F.": "A [AGE]-year-old, aged [AGE], [AGE]F.",
    # Numbers and contacts
    "MRN: 00123456  Acc#: RAD-22-00913.": "MRN: [ID]  Acc#: [ID].",
    "NHS no 943 476 5919; SSN 000-12-3456.": "NHS no [ID]; SSN [ID].",
    "Pacemaker serial PJN448120H.": "Pacemaker serial [ID].",
    "mrn four four eight one two": "mrn [ID]",
    "Call (555) 010-2233 or +44 20 7946 0000.": "Call [PHONE] or [PHONE].",
    "Write to j.doe@example.org.": "Write to [EMAIL].",
    "See https://pacs.example.org/a?b=1, or 192.0.2.7.": "See [URL], or [URL].",
    # Places
    "OAKHAVEN CHEST CLINIC\nMRI KNEE": "[PLACE]\nMRI KNEE",
    "Seen at St. Vincent's Hospital.": "Seen at [PLACE].",
    "outside mri from pine hollow clinic": "outside mri from [PLACE]",
    "2200 N. Harbor Blvd, Suite 210, Fullerton, CA 92835": "[PLACE], [PLACE], CA [PLACE]",
    "14 Mill Lane, Otley LS21 3AB": "[PLACE], [PLACE] [PLACE]",
    "Address: Rose Cottage, Church End  Sex: F": "Address: [PLACE]  Sex: F",
    "77 HIGH ST, NEW CARROW, OH 44101": "[PLACE], [PLACE], OH [PLACE]",
    "Comparison: MRI (Kestrel Bay).": "Comparison: MRI ([PLACE]).",
    "pt lives in dunmarrow.": "pt lives in [PLACE].",
    "Seen at Apex Radiology and the Kestrel study.": "Seen at [PLACE] study.",
    "Seen at Stanford, then at Big White.": "Seen at [PLACE], then at [PLACE].",
    "Stable since Aug '21, as on 6/22 and 11/21.": "Stable since [DATE], as on [DATE] and [DATE].",
    "Mail jo dot ng at example dot org.": "Mail [EMAIL].",
    # Letterheads, header fields and signatures
    "Apex Radiology\n9 Quay Tower | 411 038\nMRI KNEE": "[PLACE]\n[PLACE] | [PHONE]\nMRI KNEE",
    "MRN: 4471229  Ward: Nightingale\nVolvulus.": "MRN: [ID]  Ward: [PLACE]\nVolvulus.",
    "No tear.\nRegards,\nWinsome Teague\nWT/kb": "No tear.\nRegards,\n[NAME]\n[NAME]/[NAME]",
    "OAKHAVEN IMAGING CT CHEST\nNo tear.": "[PLACE] CT CHEST\nNo tear.",
    "Name: Jo Ng\nBASELINE SCREENING CT CHEST": "Name: [NAME]\nBASELINE SCREENING CT CHEST",
    "First name\nClement\nNo tear.": "First name\n[NAME]\nNo tear.",
    "Printed by jsandoval. Injured on Friday 8th.": "Printed by [NAME]. Injured on [DATE].",
    "MRI of 12/ene/2023, Maimonides.": "MRI of [DATE], [PLACE].",
    "Name: Jo Ng  NRIC S7712345D\nHB:tlc": "Name: [NAME]  NRIC [ID]\n[NAME]:[NAME]",
    "No tear.\nW. Terpstra, radiologist": "No tear.\n[NAME], radiologist",
    "Filed under 390.533.447-05 and K482913(4).": "Filed under [ID] and [ID].",
    "her son emeka knows": "her son [NAME] knows",
    "No tear. -- jk": "No tear. -- [NAME]",
    "Moved from Salt Lake City to Ohio.": "Moved from [PLACE] to Ohio.",
}

CLINICAL_TEXTS = [
    "",
    "The PA view shows SI joint sclerosis; CA of the prostate.",
    "C5-6, C5/6, C56, L4/L5 &L5/S1, D12/L1, L3-4 and L4-5, C3-4-5-6, T10/11/12, T1-weighted.",
    "L4 cyst, max. 7.5 mm, synovial vs. ganglion.",
    "Nodule 10 x 12 x 14 mm (series 3, image 112), (3/45), images 10-12, 12/14/16 mm, 2 cm².",
    "DLP 1234.56 mGy-cm. TR/TE 3500/90. 512x512. 100-1200 HU. CPT 72148. ICD-10 M54.16.",
    "Pain 10/10 for 3/12, strength 4/5, 95% stenosis, 89 year old, temp 101 F, stable since 2017.",
    "L4 may be fractured. Item 2 may represent scar. March fracture. May-Thurner syndrome.",
    "Hill-Sachs lesion, Weber B, Salter-Harris II, ligament of Wrisberg, Baker's cyst.",
    "Chiari I. Klippel-Feil. Fleischner Society guidelines. Lung-RADS 4A. Wilson's disease.",
    "MR ARTHROGRAM RIGHT SHOULDER. PRIOR MR. SMALL EFFUSION. MS PLAQUES. NO FRANK TEAR.",
    "Mr Knee Left Without Contrast\nBone Marrow Signal Is Normal. Symptoms For 2 Weeks.",
    "CLINICAL HISTORY:\nTECHNIQUE:\nCOMPARISON: None.\nFINDINGS:\nExtensor Mechanism: Intact.",
    "Patient: No complaints. Referred to Spine Clinic. OUTSIDE HOSPITAL CT. Right Hand, PA.",
    "A. Small effusion.\nB. Normal heart.\nC. Mass in the lung.\nS. aureus. Vitamin D.",
    "Intensive Care Unit. 40 Hounsfield units. 3 MONTH CT. 12 MM ST. Small effusion.",
    "Diffuse Disc Buldge, mild Thecal sac compresion.",
    "TMJS MRI\nDepartment of Diagnostic Imaging\nFinal Report\nOpinion\nSialolith",
    "Mild Dextroconvex Scoliosis. Bamboo Spine. Pain at Night, due to Leprosy. Repeat Imaging.",
    "Referred to Physical Therapy. Consider Advanced Imaging. Seen at Multiple Levels.",
    "Lesion in Meckel Cave, in Globus Pallidus, in Circle of Willis, from Vein of Galen.",
    "Changes of Primary Sclerosing Cholangitis and Fibrosing Mediastinitis.",
    "Images 101 102 103 104. Stable 2019-2021. Density 100 120 140 HU. DLP 1200-1450 mGy-cm.",
    "XXXX opacity. Dr. XXXX was notified. Chest x-XXXX.",
]


@pytest.mark.parametrize(("text", "expected"), EXPECTED_BY_TEXT.items())
def test_identifiers_are_masked(text: str, expected: str) -> None:
    assert deidentify_text(text) == expected


@pytest.mark.parametrize("text", CLINICAL_TEXTS)
def test_clinical_text_is_unchanged(text: str) -> None:
    assert deidentify_text(text) == text


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("DOE^JANE^Q", "jane q. doe's knee; doe_jane; jdoe", "[NAME]'s knee; [NAME]; [NAME]"),
        ("Müller, Zoë", "MUELLER fell. Zoe\u0308 rose.", "[NAME] fell. [NAME] rose."),
        ("Sean ONeil", "o’neil was seen", "[NAME] was seen"),
        ("Postlethwaite", "postlethwaite was seen", "[NAME] was seen"),
        (
            "Small, Lee",
            "Mr Small: small effusion. Small cyst.",
            "Mr [NAME]: small effusion. Small cyst.",
        ),
        ("Small, Lee", "SMALL, L\nSMALL L EFFUSION", "[NAME]\nSMALL L EFFUSION"),
        ("LONG^WILL", "will long. Long head will heal.", "[NAME]. Long head will heal."),
        ("Ida Baker", "baker has a Baker cyst", "[NAME] has a Baker cyst"),
        ("Name^Date", "Seen [DATE] by [NAME].", "Seen [DATE] by [NAME]."),
        ("", "Small effusion.", "Small effusion."),
    ],
)
def test_known_name_is_masked_unless_clinical(name: str, text: str, expected: str) -> None:
    assert deidentify_text(text, names=[name]) == expected


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        (
            "3",
            "Report ID: 3\n3 mm bulge at L3-4, grade 3.",
            "Report ID: [ID]\n3 mm bulge at L3-4, grade 3.",
        ),
        ("1", "REPORT: 1. No fracture.", "REPORT: 1. No fracture."),
        ("731", "See 731, image 731.", "See [ID], image 731."),
        ("C56", "Bulge at C56.", "Bulge at C56."),
        ("ab-12 cd", "Filed as AB12/CD.", "Filed as [ID]."),
        ("0048213977", "Filed as 48 213 977.", "Filed as [ID]."),
        ("normal", "Normal study.", "Normal study."),
        ("--", "Normal study.", "Normal study."),
    ],
)
def test_known_id_is_masked_unless_clinical(value: str, text: str, expected: str) -> None:
    assert deidentify_text(text, ids=[value]) == expected


@pytest.mark.parametrize("unit", ["a", "1", "1-", "A.", "a@", " ", "Dr. Ng ", "MRN: ", "é"])
def test_repetitive_text_does_not_cause_catastrophic_backtracking(unit: str) -> None:
    assert deidentify_text(unit * (30_000 // len(unit)) + "\nNo fracture.").endswith(
        "\nNo fracture."
    )


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("Authorised by Dr Angus Wood", "Wood"),
        ("Confirmed with Precious Mensah LPN.", "Precious"),
        ("Mason is a 12-year-old boy.", "Mason"),
        ("small cyst signed doctor rosenthal", "rosenthal"),
        ("Radiographs obtained at CityMD two days ago.", "CityMD"),
        ("Enrolled as study subject 014-0032.", "0032"),
        ("MILD NARROWING.\nCALVIN ROOT MD", "ROOT"),
        ("It was discussed with Dr. Eleanor\nVoskuijlen at the time.", "Voskuijlen"),
        ("/es/ MARK A WOJCIK MD", "MARK"),
        ("Name: Nur Aisyah binte Roslan", "binte"),
        ("Sister Bright informed.", "Bright"),
        ("HISTORY: 94/Chinese/F, fever", "94"),
        ("i called dr rice at 555 0126 today", "0126"),
    ],
)
def test_identifier_is_masked_completely(text: str, word: str) -> None:
    assert word not in deidentify_text(text)
