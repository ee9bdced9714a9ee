//! Warning events and container logs.

use serde_json::Value;

use crate::list::Filter;
use crate::{ApiType, Cluster, objects};
use diagnostics::Result;

impl Cluster {
    /// The warnings recorded about the object with this uid, oldest first.
    pub async fn warnings(&self, namespace: &str, uid: &str) -> Result<Vec<String>> {
        let fields = format!("type=Warning,involvedObject.uid={uid}");
        let filter = Filter {
            fields,
            ..Filter::default()
        };
        let events = self.objects(&ApiType::events(), Some(namespace));
        let mut events = events.values(&filter).await?;
        let text = |event: &Value, key: &str| event[key].as_str().unwrap_or_default().to_owned();
        events.sort_by_cached_key(|it| text(it, "lastTimestamp").max(text(it, "eventTime")));
        let line = |it| format!("{}: {}", text(it, "reason"), text(it, "message").trim());
        Ok(events.iter().map(line).collect())
    }

    /// The last lines of a container's log. Asked once only, as a dead node fails each request.
    pub async fn pod_log(
        &self,
        namespace: &str,
        pod: &str,
        container: Option<&str>,
        lines: u32,
    ) -> Result<Vec<String>> {
        let log = self.pod_log_bytes(namespace, pod, container, Some(lines), 256 << 10);
        let body = log.await?;
        let text = String::from_utf8_lossy(&body);
        Ok(text.lines().map(str::to_owned).collect())
    }

    /// A container's log, or its last `lines`, cut off after `limit` bytes.
    pub async fn pod_log_bytes(
        &self,
        namespace: &str,
        pod: &str,
        container: Option<&str>,
        lines: Option<u32>,
        limit: usize,
    ) -> Result<Vec<u8>> {
        let pods = self.objects(&ApiType::pods(), Some(namespace));
        let mut call = pods.call("get", Some(pod))?;
        call.action = format!("get pods/log `{pod}` in namespace `{namespace}`");
        call.accept = "*/*";
        let tail = lines.map(|lines| format!("tailLines={lines}&"));
        call.path = format!(
            "{}/log?{}limitBytes={limit}",
            call.path,
            tail.unwrap_or_default()
        );
        if let Some(container) = container {
            call.path = format!("{}&container={}", call.path, objects::escape(container));
        }
        let body = self.0.transport.fetch_once(&call).await;
        Ok(body.map_err(|failure| failure.error)?.to_vec())
    }
}
