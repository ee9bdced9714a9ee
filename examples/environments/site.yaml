schema: armada/Manifest/v2
metadata: {name: platform}
data:
  release_prefix: ""
  charts: all
---
schema: armada-run/Environment/v1
metadata: {name: staging}
data:
  vars:
    namespace: platform-staging
    repository: https://stefanprodan.github.io/podinfo
    replicas: 1
    preview: true
---
schema: armada-run/Environment/v1
metadata: {name: prod}
data:
  # On a real site, add `kube_context: prod`, so that these values can reach no other cluster.
  vars:
    namespace: platform-prod
    repository: https://stefanprodan.github.io/podinfo
    replicas: 2
    preview: false
---
schema: armada/Chart/v2
metadata: {name: policies, labels: {tier: infra}}
data:
  release: policies
  namespace: ${{ vars.namespace }}
  namespace_labels: {pod-security.kubernetes.io/enforce: baseline}
  source: {type: manifests, location: policies}
---
schema: armada/Chart/v2
metadata: {name: web, labels: {tier: app}}
data:
  release: web
  namespace: ${{ vars.namespace }}
  needs: [policies]
  source: {type: local, location: charts/web}
  values_from:
    - values/web.yaml
    - {file: "values/${{ environment }}/web.yaml", optional: true}
    - values/web.sops.yaml
---
schema: armada/Chart/v2
metadata: {name: podinfo, labels: {tier: app}}
data:
  enabled: ${{ vars.preview }}
  release: podinfo
  namespace: ${{ vars.namespace }}
  needs: [web]
  source: {type: helm-repo, location: "${{ vars.repository }}/podinfo", reference: "^6"}
  test: {enabled: false}
  values:
    ui: {message: "A preview of ${{ environment }}"}
