//! Commits, trees and blobs, read in-process. Replace refs are ignored.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use gix_hash::{ObjectId, oid};
use gix_object::commit::ref_iter::Token;
use gix_object::{CommitRefIter, Find, FindHeader, Kind, TreeRefIter};
use gix_odb::{HandleArc, Store, loose};
use gix_pack::cache::{lru, object};
use reconcilers::names::CommitId;

use crate::sys::interrupt::interrupted;
use crate::sys::process::Process;

/// Each reader's cache of the objects that packs store others as deltas of.
const DELTA_BASE_BYTES: usize = 4 << 20;
/// Each reader's cache of whole objects. It keeps the trees of one commit for the next.
const RECENT_BYTES: usize = 256 << 10;

/// The objects of one repository.
pub struct Objects {
    pub common_dir: PathBuf,
    /// Whether a partial clone may fetch what it lacks.
    pub may_download: bool,
    store: Arc<Store>,
    /// git's optional index of commits, which saves inflating each.
    commit_graph: Option<gix_commitgraph::Graph>,
    /// What trial merges have made, outside the repository.
    temporary: OnceLock<loose::Store>,
}

/// One thread's access to the objects.
pub struct Reader<'a> {
    objects: &'a Objects,
    handle: HandleArc,
}

/// The parts of a commit that place it in history.
pub struct Commit {
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    /// The committer's, in seconds.
    pub time: i64,
}

/// The same id, in the form that a [`Reader`] takes.
pub fn object_id(commit: &CommitId) -> ObjectId {
    commit.as_str().parse().expect("a commit id is an object id")
}

impl Objects {
    /// `any_commit` of the repository tells its hash function.
    pub fn open(common_dir: &Path, any_commit: &CommitId) -> Result<Self> {
        let folder = common_dir.join("objects");
        let hash = object_id(any_commit).kind();
        let commit_graph = gix_commitgraph::Graph::from_info_dir(&folder.join("info"), hash).ok();
        let store = Store::at_opts(folder, hash, &mut [].into_iter(), Default::default())
            .with_context(|| format!("cannot read the objects of {}", common_dir.display()))?;
        let common_dir = common_dir.to_owned();
        let store = Arc::new(store);
        Ok(Self {
            common_dir,
            may_download: false,
            store,
            commit_graph,
            temporary: OnceLock::new(),
        })
    }

    /// A git call in `folder` that reads objects.
    pub fn git(&self, folder: &Path) -> Process {
        if self.may_download {
            super::write(folder).env("GIT_NO_REPLACE_OBJECTS", "1").env("GIT_TERMINAL_PROMPT", "0")
        } else {
            super::read(folder)
        }
    }

    /// The function that names its objects.
    pub fn hash(&self) -> gix_hash::Kind {
        self.store.object_hash()
    }

    /// Lets every reader find the objects of `temporary` too. Only the first call counts.
    pub fn also_read(&self, temporary: loose::Store) {
        self.temporary.get_or_init(|| temporary);
    }

    /// A reader with caches of its own.
    pub fn reader(&self) -> Reader<'_> {
        let handle = (self.store.to_cache_arc())
            .with_pack_cache(|| Box::new(lru::MemoryCappedHashmap::new(DELTA_BASE_BYTES)))
            .with_object_cache(|| Box::new(object::MemoryCappedHashmap::new(RECENT_BYTES)));
        Reader { objects: self, handle }
    }
}

impl Reader<'_> {
    /// A commit that the repository lacks is an error.
    pub fn commit(&self, id: &oid) -> Result<Commit> {
        ensure!(id.kind() == self.objects.store.object_hash(), missing(Kind::Commit, id));
        if let Some(graph) = &self.objects.commit_graph
            && let Some(commit) = graph.commit_by_id(id)
        {
            let parents = commit.iter_parents().map(|parent| Ok(graph.id_at(parent?).to_owned()));
            return Ok(Commit {
                tree: commit.root_tree_id().to_owned(),
                parents: parents.collect::<Result<_>>()?,
                time: commit.committer_timestamp().try_into()?,
            });
        }
        let mut buffer = Vec::new();
        let bytes = self.read(Kind::Commit, id, &mut buffer)?;
        let mut tokens = CommitRefIter::from_bytes(bytes, id.kind());
        let mut commit = Commit { tree: tokens.tree_id()?, parents: Vec::new(), time: 0 };
        // Real histories have malformed signatures, which git reads as time zero.
        for token in tokens.map_while(Result::ok) {
            match token {
                Token::Parent { id } => commit.parents.push(id),
                Token::Committer { signature } => {
                    return Ok(Commit { time: signature.seconds(), ..commit });
                }
                _ => {}
            }
        }
        Ok(commit)
    }

    /// All that a commit holds: its headers and its message.
    pub fn commit_text(&self, id: &oid) -> Result<Vec<u8>> {
        Ok(self.read(Kind::Commit, id, &mut Vec::new())?.to_vec())
    }

    /// The entries of a tree, which is read into `buffer`.
    pub fn tree<'b>(&self, id: &oid, buffer: &'b mut Vec<u8>) -> Result<TreeRefIter<'b>> {
        // The empty tree need not be stored.
        let bytes = if id.is_empty_tree() { &[] } else { self.read(Kind::Tree, id, buffer)? };
        Ok(TreeRefIter::from_bytes(bytes, id.kind()))
    }

    /// `None` if it has more than `limit` bytes.
    pub fn blob_up_to(&self, id: &oid, limit: u64) -> Result<Option<Vec<u8>>> {
        if self.handle.try_header(id)?.is_some_and(|header| header.size > limit) {
            return Ok(None);
        }
        let mut content = Vec::new();
        self.read(Kind::Blob, id, &mut content)?;
        Ok((content.len() as u64 <= limit).then_some(content))
    }

    fn read<'b>(&self, kind: Kind, id: &oid, buffer: &'b mut Vec<u8>) -> Result<&'b [u8]> {
        ensure!(!interrupted(), "interrupted");
        let found = self.handle.try_find(id, buffer);
        let found = found.with_context(|| format!("cannot read {kind} {id}; run `git fsck`"))?;
        match found.map(|object| object.kind) {
            Some(found) => ensure!(found == kind, missing(kind, id)),
            None if let Some(temporary) = self.objects.temporary.get()
                && temporary.try_find(id, buffer)?.is_some() => {}
            // Fall back on git, which also finds a pack that is a symlink, and an alternate's own
            // relative alternate.
            None => {
                let ask =
                    self.objects.git(&self.objects.common_dir).args(["--git-dir=.", "cat-file"]);
                let answer = ask.args([kind.to_string(), id.to_string()]).output()?;
                ensure!(answer.status.success(), missing(kind, id));
                *buffer = answer.stdout;
            }
        }
        Ok(buffer)
    }
}

/// For the editor of trees, which reads nothing else.
impl Find for Reader<'_> {
    fn try_find<'b>(
        &self,
        id: &oid,
        buffer: &'b mut Vec<u8>,
    ) -> gix_error::Result<Option<gix_object::Data<'b>>> {
        let data = self
            .read(Kind::Tree, id, buffer)
            .map_err(|it| gix_error::Error::from_boxed(it.into()))?;
        Ok(Some(gix_object::Data { kind: Kind::Tree, object_hash: id.kind(), data }))
    }
}

fn missing(kind: Kind, id: &oid) -> String {
    format!("{kind} {id} is not in this repository; fetch it")
}
