//! The maintainer's part in a landing by pull requests.

use super::{PERSON, Shown, World};

impl World<'_> {
    /// Runs the command twice, which opens pull requests and then merges them, while the maintainer
    /// acts. Returns false if it stops after the first.
    pub(super) fn open_pull_requests(&mut self, command: &str, kill_at: Option<&str>) -> bool {
        let shell = self.shell;
        for is_first in [true, false] {
            let deeds = if self.is_finishing { 0 } else { shell.pick([0, 1, 2, 3]).unwrap() };
            (0..deeds).for_each(|_| self.maintainer.as_mut().unwrap().act());
            self.run(command, kill_at.filter(|_| !is_first || shell.chance(50)));
            if is_first && shell.chance(30) {
                self.let_the_maintainer_merge();
            }
            if is_first && !self.is_finishing && shell.chance(25) {
                return false;
            }
        }
        true
    }

    /// A person merges whatever the forge offers, so that must be the change. They take one that
    /// waits for nothing but the next run, since they could not know of an agent's newer work.
    fn let_the_maintainer_merge(&mut self) {
        self.fetch();
        let status = self.shell.attempt(PERSON, "hiveform status --json").json();
        let rows = status["workspaces"].as_array().unwrap().iter();
        let mut offered =
            rows.filter(|it| it["waiting"].as_str().is_some_and(|it| it.ends_with("is ready")));
        let Some(agent) =
            offered.find_map(|row| self.agents.iter().find(|it| row["branch"] == it.name))
        else {
            return;
        };
        let shown = Shown::from([(agent.name, self.diff(agent.name))]);
        let maintainer = self.maintainer.as_ref().unwrap();
        if !maintainer.holds(agent.name) && maintainer.merge(agent) {
            self.has_unheard_merge = true;
            self.oracle.judge_pushes(&self.agents, Some(&shown));
        }
    }
}
