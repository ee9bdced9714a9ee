name: supplies the line as a secret
with: {pod: init}
value_source: {}
calls:
  - {call: pod-log.read, args: {pod: init, tail_lines: 1}, reply: "key-123\n"}
expect: {value: key-123, public: false}
---
name: fails if the pod is missing
with: {pod: init}
value_source: {}
calls:
  - {call: pod-log.read, error: {kind: not-found, message: there is no such pod}}
expect: {error: no such pod}
