//! Finds the types that a cluster serves, a group at a time.

use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::api_type::{is_word, root};
use super::transport::{ApiRequest, Backoff, decode, found};
use super::{ApiType, Cluster, KubeObject, Objects, locked};
use diagnostics::Result;

const GROUP_TIMEOUT: Duration = Duration::from_secs(10);

impl Cluster {
    /// The type named `PLURAL.GROUP`, at the version that the server prefers. A miss is not
    /// cached, since a chart may be about to define the type.
    pub async fn resolve(&self, plural_group: &str) -> Result<Option<ApiType>> {
        let (plural, group) = plural_group.split_once('.').unwrap_or((plural_group, ""));
        if let Some(known) = ApiType::well_known_plural(group, plural) {
            return Ok(Some(known));
        }
        let wanted = |kind: &ApiType| kind.plural == plural;
        self.discover(plural_group.to_owned(), group, None, wanted)
            .await
    }

    /// Returns once the type named `PLURAL.GROUP` is served.
    pub async fn until_served(&self, plural_group: &str) {
        let is_established = |definition: Option<&Value>| {
            let conditions = definition.and_then(|one| one["status"]["conditions"].as_array());
            let holds = |one: &Value| one["type"] == "Established" && one["status"] == "True";
            conditions.is_some_and(|all| all.iter().any(holds))
        };
        // Discovery cannot be watched. It is asked again only because it lags behind the
        // definition, or if we may not watch that.
        let _ = self
            .objects(&ApiType::definitions(), None)
            .until(plural_group, is_established)
            .await;
        let mut backoff = Backoff::default();
        while !matches!(self.resolve(plural_group).await, Ok(Some(_))) {
            backoff.pause(None).await;
        }
    }

    /// The type of an object with this `apiVersion` and `kind`.
    pub async fn resolve_kind(&self, api_version: &str, kind: &str) -> Result<Option<ApiType>> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        if let Some(known) = ApiType::well_known(group, kind).filter(|_| version == "v1") {
            return Ok(Some(known));
        }
        let wanted = |served: &ApiType| served.kind == kind;
        let key = format!("{api_version} {kind}");
        self.discover(key, group, Some(version), wanted).await
    }

    /// The objects of a rendered object's type and namespace, unless the cluster does not serve it.
    pub async fn objects_like(&self, object: &Value, namespace: &str) -> Result<Option<Objects>> {
        let kind = self
            .resolve_kind(object.api_version(), object.kind())
            .await?;
        Ok(kind.map(|kind| self.objects(&kind, Some(object.namespace_or(namespace)))))
    }

    /// Whether the type has a `status` subresource, for a controller to write.
    pub async fn has_status(&self, kind: &ApiType) -> Result<bool> {
        let answer = self.describe(root(&kind.group, &kind.version)).await?;
        let name = format!("{}/status", kind.plural);
        let mut resources = answer["resources"].as_array().into_iter().flatten();
        Ok(resources.any(|resource| resource["name"] == name))
    }

    /// Forgets what was discovered, after a CRD has changed.
    pub fn forget_types(&self) {
        locked(&self.0.types).clear();
    }

    /// The Kubernetes version, and every `GROUP/VERSION` and `GROUP/VERSION/KIND` that is served.
    pub async fn capabilities(&self) -> Result<(String, Vec<String>)> {
        let (version, groups) = tokio::try_join!(
            self.describe("/version".into()),
            self.describe("/apis".into())
        )?;
        let groups = groups["groups"].as_array().into_iter().flatten();
        let served = groups.flat_map(|group| group["versions"].as_array().into_iter().flatten());
        let served = served.filter_map(|version| version["groupVersion"].as_str()?.split_once('/'));
        // An aggregated API that is down has no kinds, for Helm too, and is not worth a minute of retries.
        let list = |(group, version)| timeout(GROUP_TIMEOUT, self.served(group, version));
        let lists = Vec::from_iter(served.chain([("", "v1")]).map(list));
        let types = futures::future::join_all(lists)
            .await
            .into_iter()
            .flatten()
            .flatten()
            .flatten();
        let names = types.flat_map(|kind| {
            [
                format!("{}/{}", kind.api_version(), kind.kind),
                kind.api_version(),
            ]
        });
        let names = std::collections::BTreeSet::from_iter(names);
        Ok((
            version["gitVersion"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            Vec::from_iter(names),
        ))
    }

    /// The type of this group and kind, at the version that the server prefers.
    pub async fn resolve_any_version(&self, group: &str, kind: &str) -> Result<Option<ApiType>> {
        let wanted = |served: &ApiType| served.kind == kind;
        self.discover(format!("{group} {kind}"), group, None, wanted)
            .await
    }

    async fn discover(
        &self,
        key: String,
        group: &str,
        version: Option<&str>,
        wanted: impl Fn(&ApiType) -> bool,
    ) -> Result<Option<ApiType>> {
        if !(group.is_empty() || is_word(group)) || !version.is_none_or(is_word) {
            return Ok(None);
        }
        // Charts that ask at once share one answer.
        let slot = locked(&self.0.types).entry(key).or_default().clone();
        let mut slot = slot.lock().await;
        if slot.is_some() {
            return Ok(slot.clone());
        }
        let versions = match version {
            Some(version) => vec![version.to_owned()],
            None => self.versions(group).await?,
        };
        for version in versions {
            let served = self.served(group, &version).await?;
            *slot = served.into_iter().find(&wanted);
            if slot.is_some() {
                break;
            }
        }
        Ok(slot.clone())
    }

    /// A group's versions, which the server lists best first.
    async fn versions(&self, group: &str) -> Result<Vec<String>> {
        if group.is_empty() {
            return Ok(vec!["v1".to_owned()]);
        }
        let answer = self.describe(format!("/apis/{group}")).await?;
        let versions = answer["versions"].as_array().into_iter().flatten();
        Ok(versions
            .filter_map(|one| Some(one["version"].as_str()?.to_owned()))
            .collect())
    }

    async fn served(&self, group: &str, version: &str) -> Result<Vec<ApiType>> {
        let answer = self.describe(root(group, version)).await?;
        let read = |resource: &Value| {
            // A name with a slash is a subresource.
            let plural = resource["name"].as_str().filter(|name| is_word(name))?;
            Some(ApiType {
                group: group.to_owned(),
                version: version.to_owned(),
                kind: resource["kind"].as_str()?.to_owned(),
                plural: plural.to_owned(),
                namespaced: resource["namespaced"].as_bool()?,
            })
        };
        let resources = answer["resources"].as_array().into_iter().flatten();
        Ok(resources.filter_map(read).collect())
    }

    async fn describe(&self, path: String) -> Result<Value> {
        let call = ApiRequest::get(path.clone(), format!("get {path}"));
        match found(self.0.transport.fetch(&call).await)? {
            Some(body) => decode(&call.action, &body),
            None => Ok(Value::Null),
        }
    }
}
