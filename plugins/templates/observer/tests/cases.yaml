name: posts the chart that failed
with: {url: "https://pager.example.org/"}
observer:
  event: chart.failed
  data: {chart: {chart: api}}
calls:
  - call: http.send
    args: {method: POST, body: {failed: api}}
---
name: sends nothing for another event
with: {url: "https://pager.example.org/"}
observer: {event: run.started}
