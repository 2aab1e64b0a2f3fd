site_name: deskfarm
site_description: A rollout farm for computer-use agents
# Pages then link to each other's files, so the built manual also opens from a folder.
use_directory_urls: false

theme:
  name: material
  # The theme would otherwise fetch its fonts from Google.
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

# `mkdocs build --strict` fails on any warning.
validation:
  absolute_links: warn
  anchors: warn
  not_found: warn
  omitted_files: warn
  unrecognized_links: warn

nav:
  - index.md
  - tutorial.md
  - Evaluate an agent:
      - guides/running.md
      - guides/models.md
      - guides/agents.md
      - guides/code-agent.md
      - guides/reports.md
      - guides/triage.md
      - guides/viewer.md
      - guides/going-back.md
  - Bring what you have:
      - guides/osworld-scripts.md
      - guides/vendors.md
      - guides/mcp.md
      - guides/verl-slime.md
      - guides/trl.md
  - Choose or write tasks:
      - guides/suites.md
      - guides/tasks.md
      - guides/task-formats.md
      - guides/osworld.md
      - guides/other-benchmarks.md
  - Train and evolve:
      - guides/training.md
      - guides/hybridcua.md
      - guides/own-trainer.md
      - guides/evolution.md
      - guides/agent-s4.md
      - guides/jobs.md
  - Operate a farm:
      - guides/desktops.md
      - guides/vms.md
      - guides/kubernetes.md
      - guides/inference.md
      - guides/sharing.md
      - guides/monitoring.md
      - guides/store.md
  - Program and extend:
      - guides/python.md
      - guides/own-agent.md
      - guides/add-a-provider.md
      - guides/add-a-backend.md
  - Understand:
      - concepts.md
      - learning.md
      - performance.md
      - reliability.md
      - compatibility.md
  - Reference:
      - reference/commands.md
      - reference/keys.md
      - reference/settings.md
      - reference/python.md
      - reference/http.md
      - reference/alerts.md
