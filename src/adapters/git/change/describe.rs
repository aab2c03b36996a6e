//! What a change holds. Whether any of it stands against the change is for the planner to say.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use gix_hash::ObjectId;
use gix_object::bstr::{BString, ByteSlice};
use gix_object::tree::EntryKind;
use reconcilers::facts::{
    ChangeQuestion, ChangedFile, DiffSize, LineEdits, NetChange, Span, TakenIn, TakenOut,
};
use reconcilers::landing_rules::recipes;
use reconcilers::names::{CommitId, sha256_hex};
use similar::{Algorithm, DiffOp, DiffTag};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::lines::{Edit, Line, Text, gains};
use super::merge::Outcome;
use crate::adapters::git::objects::{Reader, object_id};
use crate::adapters::git::sandbox::Sandbox;
use crate::adapters::git::status::records;
use crate::adapters::git::trees::{Change, Diff, File};
use crate::sys::redact;

/// How many lines around an edit say where it is.
const CONTEXT: usize = 3;

/// One file of the change.
struct Edited {
    change: Change,
    old: Text,
    new: Text,
    steps: Vec<DiffOp>,
}

struct Inspector<'a> {
    sandbox: &'a Sandbox<'a>,
    reader: Reader<'a>,
    merged: &'a Outcome<'a>,
    /// Each of the question's published commits that is no merge, with what it changes.
    published: Vec<(&'a CommitId, Diff)>,
    /// Every line that the change adds, to any file.
    added: HashSet<Line>,
}

pub(super) fn describe(
    sandbox: &Sandbox,
    question: &ChangeQuestion,
    merged: &Outcome,
) -> Result<NetChange> {
    let reader = sandbox.objects.reader();
    let secrets = redact::known_secrets();
    let secrets = Vec::from_iter(secrets.lines());
    let mut size = DiffSize { files: merged.files.len(), ..DiffSize::default() };
    let mut exact = Vec::new();
    let mut in_context = Vec::new();
    let mut lines = BTreeSet::new();
    let mut added = HashSet::default();
    let mut files = Vec::new();
    let mut markers = Vec::new();
    let mut leaks = Vec::new();
    let mut outside_links = Vec::new();
    for (path, change) in &merged.files {
        let file = Edited::read(&reader, *change)?;
        file.count(&mut size);
        files.push(file.as_changed(path));
        let gains = gains(&file.old, &file.new);
        for (line, gain) in &gains {
            lines.insert(xxh3_64_with_seed(path, if *gain > 0 { *line } else { !line }));
            added.extend((*gain > 0).then_some(line));
        }
        exact.push(file.digest(path, &gains));
        in_context.push(file.digest_in_context(path));
        if file.gains_marker() {
            markers.push(path.to_string());
        }
        if file.leads_outside(path) {
            outside_links.push(path.to_string());
        }
        let gained = file.gained(sandbox, &secrets)?;
        leaks.extend(gained.into_iter().map(|secret| (path.to_string(), secret)));
    }
    let mut inspector = Inspector { sandbox, reader, merged, published: Vec::new(), added };
    if !secrets.is_empty() || !question.to_leave_out.is_empty() || !question.included.is_empty() {
        inspector.read_published(&question.published)?;
    }
    let brought_in = question.to_leave_out.iter().map(|work| inspector.brought_in(work));
    Ok(NetChange {
        conflicts: merged.conflicts.clone(),
        files,
        size,
        digest: sha256_hex(exact.concat()).parse()?,
        digest_in_context: sha256_hex(in_context.concat()).parse()?,
        lines: lines.into_iter().collect(),
        is_plain_merge: merged.is_plain_merge,
        is_missed_by_plain_merge: merged.is_missed_by_plain_merge,
        incomplete: inspector.incomplete()?,
        markers,
        nested_repositories: inspector.nested_repositories()?,
        outside_links,
        included: inspector.included(&question.included),
        credentials: inspector.credentials(&secrets, leaks)?,
        taken_out: inspector.taken_out(&question.to_keep)?,
        brought_in: brought_in.collect::<Result<_>>()?,
    })
}

/// Whether a tree or a blob has `text` in it.
fn holds(sandbox: &Sandbox, object: ObjectId, text: &str) -> Result<bool> {
    let search = sandbox.git()?.args(["grep", "--quiet", "--fixed-strings", "-f", "-"]);
    Ok(search.arg(object.to_string()).input(text).output()?.status.success())
}

fn is_link(file: Option<File>) -> bool {
    file.is_some_and(|it| it.mode == EntryKind::Commit)
}

impl Edited {
    fn read(reader: &Reader, change: Change) -> Result<Self> {
        let old = Text::read(reader, change.old)?;
        let new = Text::read(reader, change.new)?;
        let soon = Some(Instant::now() + Duration::from_millis(200));
        let steps =
            similar::capture_diff_slices_deadline(Algorithm::Myers, &old.lines, &new.lines, soon);
        Ok(Self { change, old, new, steps })
    }

    fn as_changed(&self, path: &BString) -> ChangedFile {
        let Change { old, new } = self.change;
        let path = path.to_string();
        let texts = [old.map(|_| &*self.old.bytes), new.map(|_| &*self.new.bytes)];
        ChangedFile {
            affects_checks: recipes::affects_checks(&path, texts[0], texts[1]),
            path,
            existed: old.is_some(),
            content: new.map(|file| file.id.to_string()),
            is_submodule: is_link(new),
            edits: self.line_edits(),
        }
    }

    fn line_edits(&self) -> Option<LineEdits> {
        let Change { old, new } = self.change;
        let mode = new?.mode;
        let is_plain = mode != EntryKind::Link && old.is_none_or(|it| it.mode == mode);
        let place = |step: &DiffOp| {
            let lines = self.new.lines[step.new_range()].iter();
            let text = lines.fold(0, |hash, line| xxh3_64_with_seed(&line.to_le_bytes(), hash));
            (step.old_range(), text)
        };
        (is_plain && self.old.is_text && self.new.is_text).then(|| LineEdits {
            before: old.map(|file| file.id.to_string()),
            places: self.edits().map(place).collect(),
        })
    }

    fn edits(&self) -> impl Iterator<Item = &DiffOp> {
        self.steps.iter().filter(|step| step.tag() != DiffTag::Equal)
    }

    fn count(&self, size: &mut DiffSize) {
        for step in self.edits().filter(|_| self.old.is_text && self.new.is_text) {
            size.added += step.new_range().len();
            size.removed += step.old_range().len();
        }
    }

    /// Its path, its modes and the lines that it gains and loses. Edits elsewhere in the file can
    /// shift a diff among equal lines, so only the order of lines that are new to the file counts.
    fn digest(&self, path: &BString, gains: &HashMap<Line, isize>) -> String {
        let modes = [self.change.old, self.change.new].map(|file| file.map(|it| it.mode as u16));
        let before = self.old.distinct();
        let is_new = |line: &&Line| gains.contains_key(line) && !before.contains(line);
        let order = Vec::from_iter(self.new.lines.iter().filter(is_new));
        let gains = BTreeMap::from_iter(gains);
        sha256_hex(serde_json::json!([path.to_vec(), modes, gains, order]).to_string())
    }

    fn digest_in_context(&self, path: &BString) -> String {
        let steps = similar::group_diff_ops(self.steps.clone(), CONTEXT).concat();
        let lines =
            |step: &DiffOp| [&self.old.lines[step.old_range()], &self.new.lines[step.new_range()]];
        let steps = Vec::from_iter(steps.iter().map(lines));
        sha256_hex(serde_json::json!([path.to_vec(), steps]).to_string())
    }

    fn gains_marker(&self) -> bool {
        let markers = |text: &Text| {
            let is_marker =
                |line: &&[u8]| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ");
            text.bytes.lines().filter(is_marker).count()
        };
        self.new.is_text && markers(&self.new) > markers(&self.old)
    }

    /// Whether it is a symbolic link to a place that only this machine has.
    fn leads_outside(&self, path: &BString) -> bool {
        let target = &self.new.bytes;
        let steps_up = target.split_str("/").take_while(|it| matches!(*it, b".." | b"."));
        let steps_up = steps_up.filter(|it| *it == b"..").count();
        self.change.new.is_some_and(|it| it.mode == EntryKind::Link)
            && (target.starts_with(b"/") || steps_up > path.find_iter("/").count())
    }

    fn gained<'s>(&self, sandbox: &Sandbox, secrets: &[&'s str]) -> Result<Vec<&'s str>> {
        let is_unread = !self.new.is_text && self.new.bytes.is_empty() && !is_link(self.change.new);
        let mut found = Vec::new();
        for secret in secrets.iter().filter(|it| !self.old.bytes.contains_str(it)) {
            let has_it = match self.change.new.filter(|_| is_unread) {
                Some(large) => holds(sandbox, large.id, secret)?,
                None => self.new.bytes.contains_str(secret),
            };
            found.extend(has_it.then_some(*secret));
        }
        Ok(found)
    }

    /// Whether each edit that removes one of `lines` does nothing but undo `others`.
    fn only_undoes(&self, lines: &HashSet<Line>, others: &Edit) -> bool {
        let kept = self.new.distinct();
        let known = self.old.distinct();
        self.edits().all(|step| {
            let (old, new) = (&self.old.lines[step.old_range()], &self.new.lines[step.new_range()]);
            let is_undone = |line: &Line| {
                others.added.contains(line) || kept.contains(line) || !known.contains(line)
            };
            let is_restored = |line: &Line| {
                others.removed.contains(line) || known.contains(line) || !kept.contains(line)
            };
            !old.iter().any(|line| lines.contains(line))
                || old.iter().all(is_undone) && new.iter().all(is_restored)
        })
    }
}

impl<'a> Inspector<'a> {
    fn diff(&self, span: &Span) -> Result<Diff> {
        let tree = |id| self.reader.commit(&object_id(id)).map(|commit| commit.tree);
        Diff::between(&self.reader, tree(&span.from)?, tree(&span.to)?)
    }

    fn read_published(&mut self, commits: &'a [CommitId]) -> Result<()> {
        for id in commits {
            let commit = self.reader.commit(&object_id(id))?;
            if let [parent] = commit.parents[..] {
                let before = self.reader.commit(&parent)?.tree;
                self.published.push((id, Diff::between(&self.reader, before, commit.tree)?));
            }
        }
        Ok(())
    }

    /// A merge driver, such as `union`, may settle a conflict by ignoring what one side removed, or
    /// all that it did.
    fn incomplete(&self) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for (path, work, target) in self.merged.work.beside(&self.reader, self.merged.before)? {
            if [work.old, work.new, None].contains(&target) || work.new.is_none() {
                continue;
            }
            let result = self.merged.files.get(path).map_or(target, |it| it.new);
            let [base, branch, target, result] = [work.old, work.new, target, result];
            let read = |file| Text::read(&self.reader, file);
            let base = read(base)?;
            let target = read(target)?;
            let result = read(result)?;
            let wanted = gains(&base, &read(branch)?);
            let theirs = gains(&base, &target);
            let made = gains(&target, &result);
            let gain = |all: &HashMap<Line, isize>, line| all.get(line).copied().unwrap_or(0);
            let is_lost = |(line, count): (_, &isize)| {
                gain(&made, line) * count <= 0 && gain(&theirs, line) * count <= 0
            };
            let is_extra = |(line, count): (_, &isize)| gain(&wanted, line) * count <= 0;
            if result.is_text && (wanted.iter().any(is_lost) || made.iter().any(is_extra)) {
                files.push(path.to_string());
            }
        }
        Ok(files)
    }

    fn nested_repositories(&self) -> Result<Vec<String>> {
        let links = self.merged.files.iter().filter(|(_, it)| is_link(it.new) && !is_link(it.old));
        let mut links = Vec::from_iter(links.map(|(path, _)| path.to_string()));
        if !links.is_empty() {
            let result = self.sandbox.edit(self.merged.before, &self.merged.files)?;
            let declared = submodule_urls(self.sandbox, result)?;
            links.retain(|path| !declared.contains_key(path));
        }
        Ok(links)
    }

    /// Those of `included` in which the change, or one of its published commits, adds a file.
    fn included(&self, included: &[PathBuf]) -> Vec<String> {
        let included = HashSet::from_iter(included.iter().map(PathBuf::as_path));
        let published = self.published.iter().flat_map(|(_, diff)| &diff.changes);
        let added = self.merged.files.iter().chain(published).filter(|(_, it)| it.old.is_none());
        let found = added.filter_map(|(path, _)| {
            let path = path.to_path().ok()?;
            path.ancestors().find(|it| included.contains(it)).map(|it| it.display().to_string())
        });
        BTreeSet::from_iter(found).into_iter().collect()
    }

    /// Where one of `secrets` is added. One that the source has in some file already is no secret.
    fn credentials<'s>(
        &self,
        secrets: &[&'s str],
        mut leaks: Vec<(String, &'s str)>,
    ) -> Result<Vec<String>> {
        for (id, diff) in self.published.iter().filter(|_| !secrets.is_empty()) {
            let place = format!("commit {}", id.short());
            let text = self.reader.commit_text(&object_id(id))?;
            let message = text.split_once_str("\n\n").map_or(&[][..], |(_, message)| message);
            let said = secrets.iter().filter(|it| message.contains_str(it));
            leaks.extend(said.map(|secret| (place.clone(), *secret)));
            for change in diff.changes.values() {
                let file = Edited::read(&self.reader, *change)?;
                let gained = file.gained(self.sandbox, secrets)?;
                leaks.extend(gained.into_iter().map(|secret| (place.clone(), secret)));
            }
        }
        let mut places = Vec::new();
        for secret in BTreeSet::from_iter(leaks.iter().map(|(_, secret)| *secret)) {
            if !holds(self.sandbox, self.merged.before, secret)? {
                places.extend(leaks.iter().find(|it| it.1 == secret).map(|it| it.0.clone()));
            }
        }
        places.dedup();
        Ok(places)
    }

    /// The files in which the change adds at least half of what the source lacks of `work`.
    fn brought_in(&self, work: &Span) -> Result<Vec<String>> {
        let mut files = Vec::new();
        let work = self.diff(work)?;
        for (path, change, before) in work.beside(&self.reader, self.merged.before)? {
            let has_copy = |(_, commit): &(_, Diff)| {
                commit.changes.get(path).is_some_and(|it| it.new.is_some() && it.new == change.new)
            };
            let is_brought = match self.merged.files.get(path) {
                _ if before == change.new => false,
                _ if self.published.iter().any(has_copy) && before == change.old => true,
                None => false,
                Some(made) if made.new == change.new => true,
                Some(made) => {
                    let edit = Edit::of(&self.reader, change)?;
                    let had = edit.shown_by(&Text::read(&self.reader, before)?);
                    let has = edit.shown_by(&Text::read(&self.reader, made.new)?);
                    let lacked = edit.added.len() + edit.removed.len() - had.len();
                    lacked > 0 && has.difference(&had).count() * 2 >= lacked
                }
            };
            files.extend(is_brought.then(|| path.to_string()));
        }
        Ok(files)
    }

    fn taken_out(&self, all: &[TakenIn]) -> Result<Vec<TakenOut>> {
        let diffs = all.iter().map(|it| self.diff(&it.work)).collect::<Result<Vec<_>>>()?;
        // The edits of several commits may stand side by side, and be undone in one go.
        let mut landed = HashMap::<&BString, Edit>::default();
        for (path, change) in diffs.iter().flat_map(|diff| &diff.changes) {
            if self.merged.files.contains_key(path) {
                let edit = Edit::of(&self.reader, *change)?;
                let together = landed.entry(path).or_default();
                together.added.extend(edit.added);
                together.removed.extend(edit.removed);
            }
        }
        let each = all.iter().zip(&diffs).map(|(taken_in, work)| {
            if work.changes.keys().any(|path| landed.contains_key(path)) {
                let merge = taken_in.merged_by.as_ref().map(|span| self.diff(span)).transpose()?;
                let changed_none =
                    |merge: &Diff| work.changes.keys().all(|it| !merge.changes.contains_key(it));
                let is_blind = taken_in.was_reset || merge.as_ref().is_some_and(changed_none);
                let rebase =
                    taken_in.rebased_by.as_ref().map(|span| self.diff(span)).transpose()?;
                let overwritten =
                    merge.or(rebase).map(|it| self.overwritten(work, &it)).transpose()?;
                let overwritten = overwritten.unwrap_or_default();
                Ok(TakenOut { overwritten, ..self.taken_out_of(work, is_blind, &landed)? })
            } else {
                Ok(TakenOut::default())
            }
        });
        each.collect()
    }

    /// The files in which `merge`, or a rebase, took none of `work`, as after `git checkout --ours`, and which still
    /// lack most of it. Where both sides rewrote the same lines, half of it shows, and that is enough.
    fn overwritten(&self, work: &Diff, merge: &Diff) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for (path, change, merged) in work.beside(&self.reader, merge.to)? {
            let made = self.merged.files.get(path).filter(|_| !merge.changes.contains_key(path));
            let Some(made) = made else { continue };
            let edit = Edit::of(&self.reader, change)?;
            let shown = |file| Text::read(&self.reader, file).map(|it| edit.shown_by(&it));
            let standing = shown(made.old)?;
            let after_merge = shown(merged)?;
            let now = shown(made.new)?;
            let is_kept = |line: &&Line| {
                after_merge.contains(line)
                    || now.contains(line)
                    || edit.added.contains(line) && self.added.contains(line)
            };
            if standing.iter().filter(is_kept).count() * 2 < standing.len() {
                files.push(path.to_string());
            }
        }
        Ok(files)
    }

    /// Lines that give way to others were edited, unless the branch never had them.
    fn taken_out_of(
        &self,
        work: &Diff,
        is_blind: bool,
        landed: &HashMap<&BString, Edit>,
    ) -> Result<TakenOut> {
        let mut files = Vec::new();
        let mut is_some_left = false;
        for (path, change, before) in work.beside(&self.reader, self.merged.before)? {
            let made = self.merged.files.get(path);
            if before == change.old || made.is_none() && is_some_left {
                continue;
            }
            let edit = Edit::of(&self.reader, change)?;
            let standing = edit.shown_by(&Text::read(&self.reader, before)?);
            // Later work may have replaced it.
            if if edit.is_empty() { before != change.new } else { standing.is_empty() } {
                continue;
            }
            let is_moved =
                standing.iter().any(|it| edit.added.contains(it) && self.added.contains(it))
                    && edit.added.intersection(&self.added).count() * 2 >= edit.added.len();
            let is_gone = match made {
                Some(made) if !is_moved => {
                    let file = Edited::read(&self.reader, *made)?;
                    made.new == change.old
                        || !edit.is_empty()
                            && edit.shown_by(&file.new).is_disjoint(&standing)
                            && (is_blind || file.only_undoes(&standing, &landed[path]))
                }
                _ => false,
            };
            if is_gone {
                files.push(path.to_string());
            } else {
                is_some_left = true;
            }
        }
        let is_all = !is_some_left && !files.is_empty();
        Ok(TakenOut { is_all, files, is_blind, ..TakenOut::default() })
    }
}

/// The address of each submodule that `tree` declares, by its path.
pub fn submodule_urls(sandbox: &Sandbox, tree: ObjectId) -> Result<BTreeMap<String, String>> {
    let ask = ["config", "-z", "--list", &format!("--blob={tree}:.gitmodules")];
    let listing = sandbox.git()?.args(ask).output()?.stdout;
    let settings = records(&listing).filter_map(|it| str::from_utf8(it).ok()?.split_once('\n'));
    let settings = BTreeMap::from_iter(settings);
    let entry = |(key, path): (&&str, &&str)| {
        let url = settings.get(&*format!("{}.url", key.strip_suffix(".path")?))?;
        Some((path.to_string(), url.to_string()))
    };
    Ok(settings.iter().filter_map(entry).collect())
}
