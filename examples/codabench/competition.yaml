# Put the hidden labels into reference_data/, name your image below, and zip what this folder holds.
version: 2
title: Cardiac MRI segmentation
description: Segment the left ventricle, the right ventricle and the myocardium at ED and ES.
image: logo.png
docker_image: YOUR-ACCOUNT/acdc-score:3.0.0
# Without this, participants never see the page that says what to fix.
enable_detailed_results: true
# Each account gets its own submissions, so approve them one by one.
registration_auto_approve: false
terms: pages/terms.md
pages:
  - title: Overview
    file: pages/overview.md

tasks:
  - index: 0
    name: Segmentation
    description: One label map for each patient and phase.
    scoring_program: scoring_program/
    reference_data: reference_data/

phases:
  - index: 0
    name: Test
    description: Scored against the hidden labels.
    start: 2027-01-01 00:00:00
    # Each further submission tells a little more about the hidden labels.
    max_submissions: 5
    max_submissions_per_day: 2
    execution_time_limit: 600
    tasks: [0]

# The first column ranks. By default a column sorts descending and shows two decimals.
leaderboards:
  - index: 0
    title: Results
    key: results
    submission_rule: Force_Last
    columns:
      - {index: 0, title: Dice, key: dice, sorting: desc, precision: 3}
      - {index: 1, title: HD (mm), key: hd_mm, sorting: asc, precision: 1}
      - {index: 2, title: Dice LV, key: dice_lv, sorting: desc, precision: 3}
      - {index: 3, title: Dice RV, key: dice_rv, sorting: desc, precision: 3}
      - {index: 4, title: Dice MYO, key: dice_myo, sorting: desc, precision: 3}
      - {index: 5, title: HD LV, key: hd_mm_lv, sorting: asc, precision: 1}
      - {index: 6, title: HD RV, key: hd_mm_rv, sorting: asc, precision: 1}
      - {index: 7, title: HD MYO, key: hd_mm_myo, sorting: asc, precision: 1}
