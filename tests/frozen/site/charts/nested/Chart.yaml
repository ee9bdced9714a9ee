apiVersion: v1
name: nested
version: 1.0.0
