//! The end of a seed, in which everybody does what they are asked.

use std::collections::BTreeSet;

use super::{Job, Standing, World, Wrong};

/// Enough for workspaces that wait for each other to mend and redo in turn. Few seeds need them all.
const LAST_ROUNDS: usize = 8;

impl World<'_> {
    /// Promise 21: once everybody has done what they were asked, nothing waits in silence.
    pub(super) fn finish(&mut self) {
        let mut has_mended = BTreeSet::new();
        self.is_finishing = true;
        if let Some(maintainer) = &mut self.maintainer {
            self.project.names.iter().for_each(|name| maintainer.relent(name));
        }
        for round in 0..LAST_ROUNDS {
            let unfinished = self.unfinished();
            let can_act = |&index: &usize| {
                let agent = &self.agents[index];
                agent.is_away
                    || !self.oracle.is_waiting(agent)
                    || self.standings[agent.name].is_sent_back
            };
            let acting = Vec::from_iter(unfinished.iter().copied().filter(can_act));
            let has_review = unfinished.iter().any(|&index| self.standing(index).is_in_review);
            if unfinished.is_empty() || (round > 0 && acting.is_empty() && !has_review) {
                break;
            }
            self.shell.heading("Finishing");
            for index in acting {
                let Standing { is_sent_back, is_rejected, .. } = *self.standing(index);
                let agent = &mut self.agents[index];
                agent.discard_stray_edits();
                if agent.is_away {
                    agent.come_back();
                } else if self.maintainer.as_mut().is_some_and(|it| it.have_pulled(agent)) {
                    has_mended.remove(&index);
                } else if is_sent_back && has_mended.insert(index) {
                    agent.mend();
                } else if is_sent_back {
                    agent.redo();
                }
                if is_rejected {
                    agent.work(Job::AddFile);
                }
                self.say_done(index);
            }
            self.fetch();
            for index in unfinished {
                if self.project.needs_review(self.agents[index].name) {
                    self.approve(index);
                }
            }
            self.land();
        }
        self.look_for_stalls();
    }

    /// The workspaces with commits to land, which another may be waiting for.
    fn unfinished(&self) -> Vec<usize> {
        let is_unfinished = |index: &usize| {
            let agent = &self.agents[*index];
            let standing = &self.standings[agent.name];
            let is_in_main = || {
                standing.is_landed || self.shell.is_ancestor(&agent.head, &self.oracle.history.tip)
            };
            !standing.is_archived && (self.oracle.missing_edit(agent).is_some() || !is_in_main())
        };
        (0..self.agents.len()).filter(is_unfinished).collect()
    }

    fn look_for_stalls(&mut self) {
        // Drift that the next apply mends is no stall.
        if self.unfinished().iter().any(|&index| !self.standing(index).needs_a_person) {
            self.fetch();
            self.run_to_the_end("apply --confirm");
            self.read_status();
        }
        for index in self.unfinished() {
            let agent = &self.agents[index];
            if self.standings[agent.name].needs_a_person {
                self.shell.tally.count("people", "were left a workspace at the end");
            } else if !self.standings[agent.name].is_landed
                && let Some(edit) = self.oracle.missing_edit(agent)
            {
                self.violations.blame(Wrong::StalledInSilence, agent, edit);
            }
        }
    }
}
