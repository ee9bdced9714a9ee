apiVersion: v1
name: library
version: 1.0.0
