---
schema: armada/Chart/v2
metadata: {schema: metadata/Document/v1, name: plain}
data:
  release: plain
  namespace: frozen
  source: {type: local, location: charts/plain, subpath: .}
  wait: {timeout: 120}
---
schema: armada/Chart/v2
metadata: {schema: metadata/Document/v1, name: nested}
data:
  release: nested
  namespace: frozen
  source: {type: local, location: charts/nested, subpath: .}
  wait: {timeout: 120}
  values: {folder: {colour: red}}
---
schema: armada/Chart/v1
metadata: {schema: metadata/Document/v1, name: library}
data:
  release: library
  namespace: frozen
  source: {type: local, location: charts/library, subpath: .}
  wait: {timeout: 120}
  chart_name: library
---
schema: armada/Chart/v1
metadata: {schema: metadata/Document/v1, name: composed}
data:
  release: composed
  namespace: frozen
  source: {type: local, location: charts/composed, subpath: .}
  wait: {timeout: 120}
  chart_name: composed
  dependencies: [library]
---
schema: armada/Chart/v2
metadata: {schema: metadata/Document/v1, name: sync}
data:
  release: sync
  namespace: frozen
  source: {type: local, location: charts/sync, subpath: .}
  wait: {timeout: 120}
  protected: {continue_processing: false}
---
schema: armada/Chart/v2
metadata: {schema: metadata/Document/v1, name: text}
data:
  release: text
  namespace: frozen
  source: {type: local, location: charts/plain, subpath: .}
  wait: {timeout: 120}
  values:
    zebra: keys are out of order
    Zebra: and differ in case
    "": an empty key
    a.b: a dotted key
    é: 日本語 😀
    quoted: ["true", "null", "010", "1e3", "~", "", " padded "]
    markup: "<a href=\"x\">&amp;</a> 'single' back\\slash {{ braces }} # no comment"
    controls: "\t\r\n\e\x01\x7f\x85\xa0\u2028\u2029\ufeff\uffff"
    literal: |
      two
        lines
    folded: >-
      one
      line
    words: [yes, No, on, OFF, y, n, true, ~, null]
    date: 2001-12-14
    empty: {map: {}, list: [], nothing: }
    base: &base {b: 1, a: 2}
    merged: {<<: *base, a: 3}
---
schema: armada/Chart/v2
metadata: {schema: metadata/Document/v1, name: numbers}
data:
  release: numbers
  namespace: frozen
  source: {type: local, location: charts/plain, subpath: .}
  wait: {timeout: 120}
  values:
    integers: [0, -0, -1, +1, 1000000, 9007199254740993, 9223372036854775807, -9223372036854775808]
    unsigned: 18446744073709551615
    floats: [1.0, 1.10, -0.0, 0.1, .5, 1.0e+3, 1e3, 1.0e+21, 1.5e-7, 0.30000000000000004]
    bases: [0644, 0o644, 0x1F, 0b101, 1_000, 08, 1:30]
    10: a number as a key
    9: sorts after it as text
---
schema: armada/ChartGroup/v2
metadata: {schema: metadata/Document/v1, name: all}
data:
  chart_group: [plain, nested, composed, sync, text, numbers]
---
schema: armada/Manifest/v2
metadata: {schema: metadata/Document/v1, name: frozen-site}
data:
  release_prefix: frozen
  chart_groups: [all]
