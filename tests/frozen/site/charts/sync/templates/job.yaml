apiVersion: batch/v1
kind: Job
metadata:
  name: db-sync
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.invalid/sync:1
