replicas: ${{ vars.replicas }}
logLevel: debug
