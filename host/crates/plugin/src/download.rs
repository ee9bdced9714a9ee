//! Fetches the archive that a source plugin points to. The URL is not trusted: credentials go only
//! to the source's own origin, and a private address needs a grant.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use url::Url;

use super::capability::http::Exchange;
use super::grant::{Denial, Permission, Permissions};
use super::outside::{HttpScope, Origin, Outside, parse_url};
use super::pattern::host_of;
use super::sandbox::bindings::source::Download;
use super::sandbox::bindings::{ErrorKind, Fault};
use super::sandbox::limits::SOURCE_CALL;
use super::sandbox::log::one_line;
use diagnostics::{Error, Events, Result, code};
use fetch::net::sha256_hex;

const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

/// The archive, checked against its digest if there is one.
pub async fn fetch(
    plugin: &str,
    download: &Download,
    origin: Option<Origin>,
    permissions: &Permissions,
    outside: &dyn Outside,
    events: &Events,
) -> Result<Vec<u8>> {
    let failed = |why: &str| {
        let message = format!(
            "the archive that plugin `{plugin}` named cannot be used: {}",
            one_line(why, events)
        );
        Error::new(code::plugin::SOURCE, message)
    };
    let url = parse_url(&download.url).map_err(|fault| failed(&fault.message))?;
    let mut last = url.clone();
    let mut admit = |_: &Method, url: &Url| {
        last = url.clone();
        let is_same_origin = origin.as_ref().is_some_and(|origin| origin.contains(url));
        let granted = permissions.check(&Permission::Http(url.clone())).is_ok();
        Ok(if is_same_origin || granted {
            HttpScope::Any
        } else {
            HttpScope::PublicOnly
        })
    };
    let attempts = async {
        let mut pauses = PAUSES.into_iter();
        loop {
            let answer = get(&url, download, origin.as_ref(), outside, &mut admit).await;
            match (&answer, pauses.next()) {
                (Err(fault), Some(pause)) if fault.kind == ErrorKind::Unavailable => {
                    tokio::time::sleep(pause).await
                }
                _ => break answer,
            }
        }
    };
    let archive = match tokio::time::timeout(SOURCE_CALL, attempts).await {
        Ok(Ok(archive)) => archive,
        Ok(Err(fault))
            if permissions.check(&Permission::Http(last.clone())) == Err(Denial::Url) =>
        {
            return Err(failed(&fault.message).with_code(code::run::NOT_ALLOWED));
        }
        Ok(Err(fault)) if fault.kind == ErrorKind::Denied => {
            return Err(failed(&fault.message)
                .details(permissions.document(plugin, &[Permission::Http(last)]))
                .hint("if charts should come from that host, put the document above in the site; the plugin must ask for `http` too"));
        }
        Ok(Err(fault)) => return Err(failed(&fault.message)),
        Err(_) => {
            return Err(failed(&format!(
                "{} took over {} s",
                host_of(&last),
                SOURCE_CALL.as_secs()
            )));
        }
    };
    let found = sha256_hex(&archive);
    match &download.sha256 {
        Some(wanted) if !wanted.eq_ignore_ascii_case(&found) => Err(failed("its digest is wrong")
            .details([
                format!("expected sha256: {}", one_line(wanted, events)),
                format!("received sha256: {found}"),
            ])
            .hint("the archive has changed since it was indexed: ask the repository's owner")),
        _ => Ok(archive),
    }
}

async fn get(
    url: &Url,
    download: &Download,
    origin: Option<&Origin>,
    outside: &dyn Outside,
    admit: impl FnMut(&Method, &Url) -> Result<HttpScope, Fault>,
) -> Result<Vec<u8>, Fault> {
    let exchange = Exchange {
        method: Method::GET,
        url: url.clone(),
        headers: &download.headers,
        headers_for: origin.map(|origin| origin.url.origin()),
        body: Bytes::new(),
        follow_redirects: true,
        origin: origin.cloned(),
    };
    let response = exchange.send(outside, admit).await?;
    let kind = match response.status {
        200 => return Ok(response.body),
        429 | 500.. => ErrorKind::Unavailable,
        _ => ErrorKind::Failed,
    };
    Err(Fault::new(
        kind,
        format!(
            "{}{} answered {}",
            host_of(url),
            url.path(),
            response.status
        ),
    ))
}
