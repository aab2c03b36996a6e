//! Promises 2, 4 and 8: a command moves a workspace only in a way that a person has asked for.

use super::manifest::State;
use super::sight::{Sight, Standing, files};
use super::verbs::Verb;
use super::world::World;

impl World<'_> {
    /// A person confirms a destructive action, and so gives up what it destroys.
    pub fn confirm(&mut self, action: &str) {
        match action {
            "trash:remove" => {
                let trash = self.state_file("trash");
                self.memory
                    .files
                    .retain(|name, _| files(&trash, &format!("/{name}")).next().is_none());
            }
            "retention:prune" | "retention:remove" => {
                let messages = self.sight().messages.into_iter().flatten();
                let unread =
                    Vec::from_iter(messages.filter(|it| !it.is_read).filter_map(|it| it.body));
                self.memory.mail.retain(|text, _| unread.iter().any(|body| body.ends_with(text)));
            }
            _ => {}
        }
        self.memory.confirmed.insert(action.into());
    }

    /// Before a command: it may or may not get to record a policy.
    pub fn approve(&mut self, verb: Verb) {
        let manifest = &self.manifest;
        let memory = &mut self.memory;
        if verb.follows_the_manifest() {
            memory.has_committing_check |= manifest.check == Some("commit");
            memory.duties.extend(manifest.duties());
            memory.duties_ever.extend(manifest.duties());
            memory.checks.insert(manifest.check);
            memory.checks_ever.insert(manifest.check);
            memory
                .protected
                .retain(|it| manifest.protects(it) || !manifest.workspaces.contains_key(it));
        } else if verb.is_undo() {
            memory.duties = memory.duties_ever.clone();
            memory.checks = memory.checks_ever.clone();
            memory.protected.clear();
        }
    }

    /// After a command has done all that it will.
    pub fn check_course(&mut self, verb: Verb, before: &Sight) {
        use Standing::{Archived, Open};
        let after = self.sight();
        let is_apply = verb.follows_the_manifest();
        for (&branch, now) in &after.workspaces {
            let then = &before.workspaces[branch];
            let memory = &self.memory;
            let state = self.manifest.state(branch).filter(|_| is_apply);
            let is_confirmed = memory.confirmed.contains(&format!("workspace.{branch}:delete"));
            let went = then.has_worktree && !now.has_worktree;
            assert!(!went || is_confirmed, "promise 2: {branch} was deleted");

            // What a crash left half done may be finished or taken back, and the mesh follows the app.
            let stood = |standing| {
                let in_app = then.in_app.as_ref().is_none_or(|it| it.0 == (standing == Open));
                then.has_worktree && then.standing == standing && in_app && !memory.is_unfinished
            };
            let was_archived = stood(Open) && now.standing == Archived;
            let is_protected =
                memory.protected.contains(branch) || is_apply && self.manifest.protects(branch);
            assert!(!(was_archived && is_protected), "promise 4: {branch} is protected");
            let is_to_stay = is_apply && matches!(state, None | Some(State::Active));
            assert!(!(was_archived && is_to_stay), "promise 4: {branch} was archived");

            if verb == Verb::Supervise || is_apply && matches!(state, None | Some(State::UntilDone))
            {
                let came =
                    !then.has_worktree && now.has_worktree && memory.existed.contains(branch);
                let reopened = stood(Archived) && now.standing == Open;
                assert!(
                    !(came && !memory.is_unfinished || reopened),
                    "promise 8: {branch} came back"
                );
                let sticks = memory.restored.get(branch).is_some_and(|at| *at == self.tip(branch));
                assert!(!(was_archived && sticks), "promise 8: {branch} was archived again");
            }
            if stood(Archived) && now.standing == Open && now.has_worktree {
                self.memory.restored.insert(branch, self.tip(branch));
            } else if now.standing != Open {
                self.memory.restored.remove(branch);
            }
            if now.has_worktree && is_apply && !self.memory.is_unfinished {
                self.memory.existed.insert(branch);
            }
        }
        let pruned =
            |it: &Sight| it.messages.iter().flatten().filter(|it| it.body.is_none()).count();
        let may_prune = is_apply && self.manifest.retention.is_some()
            || self.memory.duties.contains("retention");
        assert!(may_prune || pruned(&after) <= pruned(before), "promise 4: bodies were pruned");
        if is_apply {
            let manifest = &self.manifest;
            let memory = &mut self.memory;
            memory.duties = manifest.duties().collect();
            memory.checks = [manifest.check].into();
            memory.protected.extend(manifest.workspaces.keys().filter(|it| manifest.protects(it)));
            memory.is_unfinished = false;
        }
    }
}
