apiVersion: v1
name: plain
version: 1.0.0
