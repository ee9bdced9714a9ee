//! Reads Tiller's releases with as few calls as can be, since it allows five a second.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::client::Client;
use super::failure::raced;
use super::hapi::Code;
use super::hapi::release as hapi;
use super::notes::{Note, Notes};
use super::stored::{Head, LastDeployed, Stored};
use crate::{Release, ReleaseId};
use cluster::locked;
use diagnostics::Result;

/// How long a cached release is used.
const FRESH_FOR: Duration = Duration::from_secs(10);

pub(super) const ALL_STATUSES: &[Code] = &[
    Code::Superseded,
    Code::Unknown,
    Code::Deployed,
    Code::Deleted,
    Code::Failed,
    Code::Deleting,
    Code::PendingInstall,
    Code::PendingUpgrade,
    Code::PendingRollback,
];
/// Nearly all of history is superseded, and is never sent to us.
const NOT_SUPERSEDED: &[Code] = ALL_STATUSES.split_at(1).1;

/// A release's latest revision and our note, as read at one time.
#[derive(Clone, Default)]
pub(super) struct ReleaseState {
    pub latest: Option<Arc<Stored>>,
    pub last_deployed: Option<u32>,
    pub note: Note,
}

impl ReleaseState {
    /// The head of the latest revision that Tiller has stored.
    pub(super) fn head(&self) -> Option<&Head> {
        self.latest.as_ref().map(|latest| &latest.head)
    }

    pub(super) fn revision(&self) -> u32 {
        self.head().map_or(0, |head| head.revision)
    }

    /// Whether someone has written a revision over a write of ours that was not seen to end.
    pub(super) fn is_overtaken(&self) -> bool {
        let attempt = self.note.attempt.as_ref();
        attempt.is_some_and(|attempt| attempt.revision < self.revision())
    }

    /// The note once Tiller is known to have stopped work.
    pub(super) fn settled_note(&self) -> Note {
        let note = self.head().map(|head| self.note.settled(head));
        note.unwrap_or_default()
    }

    /// The latest revision, counting one that Tiller has yet to store.
    pub(super) fn newest(&self, name: &str) -> Option<Arc<Stored>> {
        let unwritten = self.note.unwritten(name, self.revision());
        unwritten
            .map(|head| Arc::new(Stored::unwritten(head)))
            .or_else(|| self.latest.clone())
    }

    pub(super) fn release(&self, name: &str) -> Option<Release> {
        Some(
            self.note
                .describe(&self.newest(name)?.head, self.last_deployed),
        )
    }
}

/// Tiller's storage with our notes, and what we last saw in them.
pub(super) struct TillerStorage {
    pub client: Client,
    notes: Notes,
    seen: Mutex<HashMap<String, (ReleaseState, Instant)>>,
    /// The prefetched releases that nobody has asked for yet. Locked while they are read again.
    awaited: tokio::sync::Mutex<BTreeSet<String>>,
}

/// By name: the highest revision that was seen, what is kept of it, and the last deployed one.
type Highest<T> = BTreeMap<String, (u32, Option<T>, LastDeployed)>;

impl TillerStorage {
    pub(super) fn new(client: Client, notes: Notes) -> Self {
        Self {
            client,
            notes,
            seen: Mutex::default(),
            awaited: tokio::sync::Mutex::default(),
        }
    }

    async fn highest<T>(
        &self,
        names: &[String],
        statuses: &[Code],
        keep: fn(hapi::Release) -> T,
    ) -> Result<Highest<T>> {
        let fold = |all: &mut Highest<T>, row: hapi::Release| {
            let head = Head::of(&row);
            let (revision, kept, last_deployed) = all.entry(row.name.clone()).or_default();
            last_deployed.see(&head);
            if head.revision >= *revision {
                (*revision, *kept) = (head.revision, Some(keep(row)));
            }
        };
        self.client.scan(names, statuses, fold).await
    }

    pub(super) async fn history(&self, name: &str) -> Result<Vec<Release>> {
        let fold =
            |all: &mut Vec<Release>, row| all.push(Note::default().describe(&Head::of(&row), None));
        self.client
            .scan(&[name.to_owned()], ALL_STATUSES, fold)
            .await
    }

    /// The latest revision of every release.
    pub(super) async fn list(&self) -> Result<Vec<Release>> {
        let (all, mut notes) = tokio::try_join!(
            self.highest(&[], NOT_SUPERSEDED, |row| Head::of(&row)),
            self.notes.all()
        )?;
        let describe =
            |(name, (_, head, last_deployed)): (String, (u32, Option<Head>, LastDeployed))| {
                Some(
                    notes
                        .remove(&name)
                        .unwrap_or_default()
                        .describe(&head?, last_deployed.get()),
                )
            };
        Ok(all.into_iter().filter_map(describe).collect())
    }

    pub(super) async fn prefetch(&self, names: BTreeSet<String>) -> Result<()> {
        let mut awaited = self.awaited.lock().await;
        *awaited = names;
        self.read_all(&awaited).await
    }

    async fn read_all(&self, names: &BTreeSet<String>) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let (names, began): (Vec<String>, _) = (names.iter().cloned().collect(), Instant::now());
        let (mut all, mut notes) = tokio::try_join!(
            self.highest(&names, NOT_SUPERSEDED, Stored::of),
            self.notes.all()
        )?;
        let mut seen = locked(&self.seen);
        for name in names {
            let (revision, latest, last_deployed) = all.remove(&name).unwrap_or_default();
            let known = ReleaseState {
                latest: latest.map(Arc::new),
                last_deployed: last_deployed.get(),
                note: notes.remove(&name).unwrap_or_default(),
            };
            // In these rare states, only the superseded revisions tell which was the last good one.
            let is_partial = known.last_deployed.is_none()
                && (revision > 1 || (revision == 0 && known.note != Note::default()));
            match seen.get(&name) {
                Some((_, at)) if *at > began => None,
                _ if is_partial => seen.remove(&name),
                _ => seen.insert(name, (known, Instant::now())),
            };
        }
        Ok(())
    }

    /// What was last read or written, however long ago.
    pub(super) fn remembered(&self, name: &str) -> Option<ReleaseState> {
        locked(&self.seen).get(name).map(|(known, _)| known.clone())
    }

    /// The release's state, or a race error if `revision` is no longer the latest.
    pub(super) async fn at(&self, id: &ReleaseId, revision: u32) -> Result<ReleaseState> {
        let name = &id.name;
        let is_at = |known: &ReleaseState| {
            known.newest(name).map_or(0, |newest| newest.head.revision) == revision
        };
        let known = match self.remembered(name).filter(is_at) {
            Some(known) => known,
            None => self.observe(name).await?,
        };
        Some(known).filter(is_at).ok_or_else(|| raced(id))
    }

    pub(super) async fn get_cached(&self, name: &str) -> Result<ReleaseState> {
        let is_fresh = || {
            locked(&self.seen)
                .get(name)
                .map(|(_, at)| at.elapsed() < FRESH_FOR)
        };
        let mut awaited = self.awaited.lock().await;
        if is_fresh() == Some(false) && awaited.contains(name) {
            self.read_all(&awaited).await?;
        }
        awaited.remove(name);
        drop(awaited);
        match self.remembered(name).filter(|_| is_fresh() == Some(true)) {
            Some(known) => Ok(known),
            None => self.observe(name).await,
        }
    }

    /// The latest revision, read now, without a search for the last good one.
    pub(super) async fn latest(&self, name: &str) -> Result<ReleaseState> {
        let (latest, note) = tokio::try_join!(self.client.latest(name), self.notes.get(name))?;
        Ok(ReleaseState {
            latest: latest.map(Stored::of).map(Arc::new),
            last_deployed: None,
            note,
        })
    }

    pub(super) async fn observe(&self, name: &str) -> Result<ReleaseState> {
        let mut known = self.latest(name).await?;
        known.last_deployed = match known.head() {
            Some(head) if head.was_good() => Some(head.revision),
            Some(head) if head.revision > 1 && head.deleted.is_none() => {
                let mut history = self.highest(&[name.to_owned()], ALL_STATUSES, drop).await?;
                history
                    .remove(name)
                    .and_then(|(.., last_deployed)| last_deployed.get())
            }
            _ => None,
        };
        self.remember(name, &known);
        Ok(known)
    }

    fn remember(&self, name: &str, known: &ReleaseState) {
        locked(&self.seen).insert(name.to_owned(), (known.clone(), Instant::now()));
    }

    /// Drops what we know of a release that is about to change.
    pub(super) fn forget(&self, name: &str) {
        locked(&self.seen).remove(name);
    }

    /// Replaces a release's note, with no request if it comes out the same.
    pub(super) async fn put_note(
        &self,
        name: &str,
        known: &mut ReleaseState,
        note: Note,
    ) -> Result<()> {
        if note != known.note {
            self.notes.put(name, &note).await?;
            known.note = note;
        }
        self.remember(name, known);
        Ok(())
    }

    /// Records that Tiller has stopped work on a release.
    pub(super) async fn settle(&self, name: &str, known: &mut ReleaseState) -> Result<()> {
        let note = known.settled_note();
        self.put_note(name, known, note).await
    }
}
