apiVersion: v1
name: sync
version: 1.0.0
