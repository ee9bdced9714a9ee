name: blocks only the object that lacks the label
with: {label: team}
gate:
  step: upgrade
  after:
    - {kind: Service, metadata: {name: api, labels: {team: shop}}}
    - {kind: Deployment, metadata: {name: api}}
expect: {blocks: ["Deployment/api: needs the label `team`"]}
---
name: only warns of a release that does not change
with: {label: team}
gate:
  step: keep
  after: [{kind: Deployment, metadata: {name: api}}]
expect: {warns: [needs the label]}
