//! Has a source plugin fetch a chart's archive, or say where it is.

use std::sync::Arc;

use async_trait::async_trait;

use crate::calls::settings;
use crate::live::{CachedReader, Live};
use crate::outside::Origin;
use crate::sandbox::Scope;
use crate::sandbox::bindings::source;
use crate::sandbox::limits::SOURCE_CALL;
use crate::{Plugins, download};
use diagnostics::{Error, Events, Result, code};
use fetch::source::PluginSources;
use manifest::Source;

/// A `source` key as a plugin gets it. An HTTP(S) location loses its credentials.
pub(super) fn source_call(source: &Source) -> source::Call {
    let origin = Origin::parse(&source.location).filter(Origin::has_credentials);
    source::Call {
        source_type: source.kind.clone(),
        location: origin.map_or_else(|| source.location.clone(), |origin| origin.url.into()),
        reference: source.reference.clone(),
        settings: settings(&source.with),
    }
}

#[async_trait]
impl PluginSources for Plugins {
    fn source_types(&self) -> Vec<String> {
        self.0
            .catalog
            .plugins()
            .flat_map(|it| it.descriptor.claims.source.clone())
            .collect()
    }

    async fn fetch(&self, source: &Source, events: &Events) -> Result<Vec<u8>> {
        let plugin = self.0.catalog.source_for(&source.kind).ok_or_else(|| {
            Error::new(
                code::plugin::UNKNOWN,
                format!("no plugin claims the source type `{}`", source.kind),
            )
        })?;
        let member = self.0.member(plugin.name())?;
        let compiled = self.0.compiled(member, events).await?;
        let web = match &source.proxy_server {
            Some(proxy) => Arc::new(self.0.web.for_sources(Some(proxy))),
            None => self.0.source_web.clone(),
        };
        let live = |reader| Live {
            web: web.clone(),
            access: None,
            reader,
        };
        let (origin, permissions) = (Origin::parse(&source.location), &member.permissions);
        let reader = CachedReader::new(self.0.responses.clone());
        let scope = Scope {
            permissions: permissions.clone(),
            outside: Some(Arc::new(live(Some(reader)))),
            origin: origin.clone(),
            ..Scope::empty(SOURCE_CALL, events)
        };
        let archive = match compiled.fetch(&source_call(source), scope).await {
            Ok(source::Chart::Archive(bytes)) => Ok(bytes),
            Ok(source::Chart::Download(link)) => {
                let (name, outside) = (plugin.name(), live(None));
                download::fetch(name, &link, origin, permissions, &outside, events).await
            }
            Err(error) => Err(error),
        };
        archive.map_err(|mut error| {
            // Sources are fetched before anything changes, so a failure counts as bad input.
            if error.code == code::plugin::FAILED || error.code == code::plugin::DENIED {
                error.code = code::plugin::SOURCE;
            }
            error.at(&source.at)
        })
    }
}
