version: 2
title: {{ protocol.name|tojson }}
description: {{ protocol.description|tojson }}
image: logo.png
terms: pages/terms.md
docker_image: python:{{ python }}-slim
registration_auto_approve: false
make_programs_available: false
enable_detailed_results: true
pages:
  - title: Overview
    file: pages/overview.md
  - title: Evaluation
    file: pages/evaluation.md
phases:
  - index: 0
    name: Feedback
    description: Submissions are scored on one part of the test subjects.
    start: {{ start }} 00:00:00
    end: {{ end }} 23:59:59
    max_submissions_per_day: 3
    max_submissions: 30
    accepts_only_result_submissions: true
    starting_kit: starting_kit
    tasks: [0]
  - index: 1
    name: Final
    description: Each entry is scored on the other part, which decides the ranking.
    start: {{ final }} 00:00:00
    auto_migrate_to_this_phase: true
    max_submissions_per_day: 1
    max_submissions: 1
    accepts_only_result_submissions: true
    tasks: [1]
tasks:
  - index: 0
    name: Feedback part
    description: The feedback part of the test subjects.
    scoring_program: scoring_program
    reference_data: feedback_reference
  - index: 1
    name: Final part
    description: The final part of the test subjects.
    scoring_program: scoring_program
    reference_data: final_reference
leaderboards:
  - title: Results
    key: main
    submission_rule: Force_Last
    columns:
{% for column in columns %}
      - title: {{ column.title|tojson }}
        key: {{ column.key|tojson }}
        index: {{ loop.index0 }}
        sorting: {{ "desc" if column.about.higher_is_better else "asc" }}
{% endfor %}
