//! What the source's commits did to the files of the work, under any later name. The rest of each
//! commit is not read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use gix_object::bstr::BString;

use crate::adapters::git::graph::{Graph, Node, Span};
use crate::adapters::git::objects::{Objects, Reader};
use crate::adapters::git::read_common;
use crate::adapters::git::status::records;
use crate::adapters::git::trees::{Change, Diff, Folders, open};
use crate::sys::parallel;

/// Fewer steps are not worth a thread.
const SMALLEST_SHARE: usize = 64;

/// The changes to some files in the source's history.
pub struct History<'a> {
    objects: &'a Objects,
    graph: &'a Graph,
    /// For each step from a parent to a commit, its changes. A folder is one change until a file
    /// in it is followed, so no tree is read twice or in vain.
    steps: BTreeMap<Span, Vec<(BString, Change)>>,
    followed: HashSet<BString>,
    /// The steps whose renames are known.
    searched: HashSet<Span>,
    renamed_to: HashMap<BString, BTreeSet<BString>>,
}

/// What one step of the source did to the files of a diff.
pub struct Touch {
    pub parent: Node,
    pub commit: Node,
    /// Each file's place among the diff's changes, with what happened to it.
    pub changes: BTreeMap<usize, Change>,
}

impl<'a> History<'a> {
    /// The history after each of `bases`. It follows no file yet.
    pub fn after(objects: &'a Objects, graph: &'a Graph, bases: BTreeSet<Node>) -> Self {
        let steps = BTreeSet::from_iter(bases.into_iter().flat_map(|base| graph.steps_from(base)));
        let steps = steps.into_iter().map(|step| (step, vec![root(graph, step)])).collect();
        let (followed, searched, renamed_to) = Default::default();
        Self { objects, graph, steps, followed, searched, renamed_to }
    }

    /// Reads the changes to `files`, and to the files that they were renamed to.
    pub fn follow<'f>(&mut self, files: impl Iterator<Item = &'f BString>) -> Result<()> {
        let mut wanted = HashSet::from_iter(files.cloned());
        loop {
            wanted = &wanted - &self.followed;
            if wanted.is_empty() {
                return Ok(());
            }
            self.open_folders(&Folders::of(&wanted))?;
            self.find_renames(&wanted)?;
            self.followed.extend(wanted);
            wanted = self.followed.iter().flat_map(|path| self.names(path)).cloned().collect();
        }
    }

    /// The steps after `since` that changed a file of `diff`, oldest first. Its files must have
    /// been followed.
    pub fn touches(&self, reader: &Reader, diff: &Diff, since: Node) -> Result<Vec<Touch>> {
        let own_names = diff.changes.keys().zip(0..);
        let later_names = own_names
            .clone()
            .flat_map(|(path, place)| self.names(path).into_iter().map(move |name| (name, place)));
        let places: HashMap<_, usize> = later_names.chain(own_names).collect();
        let folders = Folders::of(places.keys().copied());
        let mut touches = Vec::new();
        for step @ (parent, commit) in self.graph.steps_from(since) {
            // From a side line, the step to its merge is one that no base has.
            let unread;
            let all = match self.steps.get(&step) {
                Some(changes) => changes,
                None => {
                    unread = open(reader, [root(self.graph, step)], Some(&folders))?;
                    &unread
                }
            };
            let mut changes = BTreeMap::<_, Change>::new();
            for (place, change) in
                all.iter().filter_map(|(path, it)| places.get(path).zip(Some(it)))
            {
                // The two halves of a rename become one change.
                let joined = changes.entry(*place).or_insert(*change);
                *joined = Change { old: joined.old.or(change.old), new: joined.new.or(change.new) };
            }
            touches.extend((!changes.is_empty()).then_some(Touch { parent, commit, changes }));
        }
        Ok(touches)
    }

    /// `path`, and every name that its file has had since.
    fn names<'p>(&'p self, path: &'p BString) -> HashSet<&'p BString> {
        let mut names = HashSet::default();
        let mut queue = vec![path];
        while let Some(name) = queue.pop() {
            if names.insert(name) {
                queue.extend(self.renamed_to.get(name).into_iter().flatten());
            }
        }
        names
    }

    fn open_folders(&mut self, folders: &Folders) -> Result<()> {
        // Newest first, since packs store an older tree as a delta of a newer one.
        let mut steps = Vec::from_iter(self.steps.values_mut().rev());
        let share = steps.len().div_ceil(parallel::cores()).max(SMALLEST_SHARE);
        let shares = Vec::from_iter(steps.chunks_mut(share).map(Mutex::new));
        let opened = parallel::map(&shares, |share| {
            let reader = self.objects.reader();
            for changes in share.lock().expect("no worker panics").iter_mut() {
                **changes = open(&reader, changes.drain(..), Some(folders))?;
                changes.shrink_to_fit();
            }
            Ok(())
        });
        opened.into_iter().collect()
    }

    /// Asks git about the steps that delete one of `files` and add some other file.
    fn find_renames(&mut self, files: &HashSet<BString>) -> Result<()> {
        let reader = self.objects.reader();
        let mut input = String::new();
        for (&step @ (parent, commit), changes) in &self.steps {
            if changes.iter().any(|(path, change)| change.new.is_none() && files.contains(path))
                && self.searched.insert(step)
                && open(&reader, changes.clone(), None)?.iter().any(|(_, it)| it.old.is_none())
            {
                input += &format!("{} {}\n", self.graph.id(commit), self.graph.id(parent));
            }
        }
        if input.is_empty() {
            return Ok(());
        }
        let ask = |similarity| {
            read_common(&self.objects.common_dir)
                .args(["diff-tree", "--stdin", "--no-commit-id", "-r", "-z", "--name-status"])
                .args(["--diff-filter=R", "-l7000", similarity])
                .input(input.clone())
                .stdout()
        };
        // Finding a file that was renamed and edited takes blobs, which a partial clone may lack.
        let output = ask("-M").or_else(|_| ask("-M100%"))?;
        for &[_score, old, new] in Vec::from_iter(records(&output)).as_chunks().0 {
            self.renamed_to.entry(old.into()).or_default().insert(new.into());
        }
        Ok(())
    }
}

fn root(graph: &Graph, (parent, commit): Span) -> (BString, Change) {
    Change::of_root(graph.tree(parent), graph.tree(commit))
}
