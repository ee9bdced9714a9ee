apiVersion: v1
name: inner
version: 1.0.0
