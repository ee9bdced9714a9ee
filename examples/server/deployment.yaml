# Runs the API server with rights in one namespace only. See docs/server.md. It needs a token:
#   kubectl -n shop create secret generic armada-api --from-literal=token="$(openssl rand -hex 32)"
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: armada-api
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: armada-api
  namespace: shop
rules:
  # The run lock.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, delete]
  # Helm's release storage.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete]
  # Waiting, and explaining what is not ready.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  # What this site's charts contain. Change these for your own.
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, create, update, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: armada-api
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: armada-api
subjects:
  - kind: ServiceAccount
    name: armada-api
    namespace: shop
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: armada-api
  namespace: shop
spec:
  selector:
    matchLabels: {app: armada-api}
  template:
    metadata:
      labels: {app: armada-api}
    spec:
      serviceAccountName: armada-api
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: armada-api
          # Built from the Containerfile at the top of the repository, and pushed to your registry.
          image: registry.example.org/armada-run:1
          args:
            - serve
            - --listen=0.0.0.0:8000
            # For Keystone, drop this and mount armada.conf in /etc/armada.
            - --token-file=/etc/armada-api/token
            # Where posted sites may take charts from.
            - --allow-url=https://charts.example.org/
            - --lock-namespace=shop
          ports:
            - {name: api, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /api/v1.0/health, port: api}
          livenessProbe:
            httpGet: {path: /api/v1.0/health, port: api}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /etc/armada-api, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: token
          secret: {secretName: armada-api}
---
apiVersion: v1
kind: Service
metadata:
  name: armada-api
  namespace: shop
spec:
  selector: {app: armada-api}
  ports:
    - {name: api, port: 8000, targetPort: api}
