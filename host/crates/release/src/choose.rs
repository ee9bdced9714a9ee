//! Picks the back end: the one that is asked for, else the one that already holds the releases.

use std::path::PathBuf;
use std::sync::Arc;

use super::helm::{Driver, Helm};
use super::{Backend, Release, ReleaseId, Status, tiller};
use cluster::Cluster;
use diagnostics::{Error, Events, Result, code};

/// A back end by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BackendKind {
    /// Helm 3 or Helm 4, whichever `helm` is
    Helm,
    /// Helm 2's server
    Tiller,
}

/// What the user said about back ends.
#[derive(Clone, Default)]
pub struct BackendOptions {
    pub kind: Option<BackendKind>,
    pub helm: PathBuf,
    pub tiller: tiller::TillerOptions,
}

/// The releases that a command is about.
#[derive(Debug, Clone, Copy)]
pub enum ReleaseQuery<'a> {
    /// A site's.
    Site {
        release_prefix: &'a str,
        /// Its releases, which with no prefix are all that tells it from other sites.
        names: &'a [String],
        namespaces: &'a [String],
    },
    /// Those named, or with no names any. `None` looks in every namespace.
    Named {
        names: &'a [String],
        namespaces: Option<&'a [String]>,
    },
}

impl ReleaseQuery<'_> {
    fn covers(&self, id: &ReleaseId) -> bool {
        match *self {
            Self::Site {
                release_prefix: "",
                names,
                ..
            } => names.contains(&id.name),
            Self::Site { release_prefix, .. } => id.has_prefix(release_prefix),
            Self::Named { names, .. } => names.is_empty() || names.contains(&id.name),
        }
    }

    async fn is_in(&self, backend: &dyn Backend) -> Result<bool> {
        let namespaces = match *self {
            Self::Site { namespaces, .. } => Some(namespaces),
            Self::Named { namespaces, .. } => namespaces,
        };
        let wanted = |release: &Release| {
            self.covers(&release.id)
                && (release.status != Status::Uninstalled || matches!(self, Self::Named { .. }))
        };
        let releases = empty_if_forbidden(backend.list(namespaces).await)?;
        Ok(releases.iter().any(wanted))
    }

    async fn is_in_helm(&self, helm: &Helm) -> Result<bool> {
        if let Self::Site { namespaces, .. } = self {
            let deployed = empty_if_forbidden(helm.read_deployed(namespaces).await)?;
            if deployed.iter().any(|id| self.covers(id)) {
                return Ok(true);
            }
        }
        self.is_in(helm).await
    }

    async fn is_in_tiller(
        &self,
        options: &tiller::TillerOptions,
        cluster: &Cluster,
        events: &Events,
    ) -> Result<bool> {
        match self {
            Self::Site { .. } => tiller::holds_any(options, cluster, |id| self.covers(id)).await,
            Self::Named { .. } => match tiller::connect(options, cluster, events).await {
                Ok(tiller) => self.is_in(&tiller).await,
                Err(_) => Ok(false),
            },
        }
    }
}

/// Storage that we may not read counts as empty. After any other failure it may well hold the releases.
pub(crate) fn empty_if_forbidden<T>(listed: Result<Vec<T>>) -> Result<Vec<T>> {
    match listed {
        Err(error) if error.code == code::cluster::FORBIDDEN => Ok(Vec::new()),
        listed => listed,
    }
}

/// The back end for `query`. It starts `helm` only if no storage holds the releases yet.
pub async fn choose(
    options: &BackendOptions,
    query: ReleaseQuery<'_>,
    cluster: &Cluster,
    events: &Events,
) -> Result<Arc<dyn Backend>> {
    let tiller = async || {
        tiller::connect(&options.tiller, cluster, events)
            .await
            .map(|tiller| Arc::new(tiller) as Arc<dyn Backend>)
    };
    let asked = options
        .kind
        .or(options.tiller.is_explicit().then_some(BackendKind::Tiller));
    if asked == Some(BackendKind::Tiller) {
        return tiller().await;
    }
    let driver = Driver::parse(cluster.env().text("HELM_DRIVER").unwrap_or_default())?;
    let prefix = match query {
        ReleaseQuery::Site { release_prefix, .. } => release_prefix,
        ReleaseQuery::Named { .. } => "",
    };
    let helm = Helm::new(cluster, options.helm.clone(), driver, prefix);
    let in_tiller = async {
        Ok(asked.is_none() && query.is_in_tiller(&options.tiller, cluster, events).await?)
    };
    match tokio::try_join!(query.is_in_helm(&helm), in_tiller)? {
        (true, true) => Err(Error::new(
            code::release::TWO_BACKENDS,
            "both Helm's storage and Tiller's hold these releases",
        )
        .hint("choose with `--backend helm` or `--backend tiller`")),
        (false, true) => tiller().await,
        (true, false) => Ok(Arc::new(helm)),
        (false, false) => match helm.probe().await {
            Ok(()) => Ok(Arc::new(helm)),
            Err(no_helm) if asked.is_some() => Err(no_helm),
            Err(no_helm) => tiller().await.map_err(|error| {
                let no_tiller =
                    [code::tiller::NOT_FOUND, code::cluster::FORBIDDEN].contains(&error.code);
                if no_tiller { no_helm } else { error }
            }),
        },
    }
}
