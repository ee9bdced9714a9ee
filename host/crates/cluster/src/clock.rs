//! The API server's clock, by which its timestamps must be judged.

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use crate::Cluster;

impl Cluster {
    /// The time on the API server, to the second, or our own if it does not say.
    pub async fn now(&self) -> Timestamp {
        let date = async {
            let request = http::Request::get("/version").body(kube::client::Body::empty());
            let response = self.client().send(request.ok()?).await.ok()?;
            DateTimeParser::new()
                .parse_timestamp(response.headers().get(http::header::DATE)?)
                .ok()
        };
        let date = tokio::time::timeout(std::time::Duration::from_secs(10), date).await;
        date.ok().flatten().unwrap_or_else(Timestamp::now)
    }
}
