//! Whole nights with scripted agents, from the approval to the last landing.
//!
//! No schedule can beat the *bound*: the larger of the longest chain and all the work divided by
//! the places.

use std::sync::Once;
use std::time::Duration;

use crate::measure::{Trial, bold_if, median, shown};
use crate::rig::{Crew, Rig};

/// One task. The tasks that it needs come before it in a list.
struct Task {
    seconds: f64,
    needs: Vec<usize>,
}

/// How tasks are tied together, and what limits them.
#[derive(Clone, Copy, PartialEq)]
enum Tie {
    /// A task waits until the other has landed, and holds its place until it has landed itself.
    After,
    /// A task waits until the other is done, and holds its place only while its agent works.
    On,
}

struct Night {
    tasks: Vec<Task>,
    tie: Tie,
    places: Option<usize>,
    check_seconds: f64,
}

impl Night {
    fn instant_chain(length: usize) -> Self {
        Self { tasks: chain(0, length, 0.0), tie: Tie::After, places: None, check_seconds: 0.0 }
    }

    fn bound(&self) -> f64 {
        let (each_check, last_check) = match self.tie {
            Tie::After => (self.check_seconds, 0.0),
            Tie::On => (0.0, self.check_seconds),
        };
        let mut ends = Vec::<f64>::new();
        for task in &self.tasks {
            let start = task.needs.iter().map(|need| ends[*need]).fold(0.0, f64::max);
            ends.push(start + task.seconds + each_check);
        }
        let longest_chain = ends.into_iter().fold(0.0, f64::max);
        let work: f64 = self.tasks.iter().map(|task| task.seconds + each_check).sum();
        let places = self.places.unwrap_or(self.tasks.len());
        longest_chain.max(work / places as f64) + last_check
    }

    /// The project, with `more` lines at the top of its manifest and `last` ones at its end.
    fn crew(&self, more: &str, last: &str) -> Crew {
        let mut tasks = String::new();
        for (number, Task { seconds, needs }) in self.tasks.iter().enumerate() {
            let needs = Vec::from_iter(needs.iter().map(|need| format!("t{need}")));
            let tie = match (self.tie, needs.first()) {
                (Tie::On, Some(parent)) => format!("on = '{parent}'"),
                _ => format!("after = {needs:?}"),
            };
            tasks += &format!("t{number} = {{ agent = ['agent', '{seconds}'], {tie} }}\n");
        }
        let key = if self.tie == Tie::On { "max_agents" } else { "max_active" };
        let limit = self.places.map(|it| format!("project.{key} = {it}")).unwrap_or_default();
        let check = format!("gates.checks.tests_passed = ['sleep', '{}']", self.check_seconds);
        let work = "sleep $1; touch $HIVEFORM_NAME; git add .; git commit -qm Work; hiveform done";
        crew(work, &format!("{limit}\n{check}\n{more}\n[workspaces]\n{tasks}{last}"))
    }

    /// In seconds.
    fn time(&self) -> f64 {
        let crew = self.crew("", "");
        let took = Trial::from(crew.hiveform_within(WHOLE_NIGHT, &[])).time();
        assert_eq!(crew.landed().len(), self.tasks.len());
        took.as_secs_f64()
    }
}

const WHOLE_NIGHT: &str = "\"$@\" apply --confirm; \"$@\" supervise --until-done";

/// A project whose supervisor does everything, and whose agents run `script`.
pub fn crew(script: &str, manifest: &str) -> Crew {
    let crew = Crew(Rig::new());
    crew.program("agent", script);
    let duties = "['create', 'agents', 'check', 'land', 'archive']";
    crew.manifest(&format!(
        "setup.launch = 'headless'\ndefaults.agent = 'agent'\ngates.land = 'squash'\n\
        units = {{ scheduler = 'none', supervisor.unattended = {duties} }}\n{manifest}"
    ));
    crew
}

/// Each task needs the one before it. The chain begins at the index `first`.
fn chain(first: usize, length: usize, seconds: f64) -> Vec<Task> {
    let needs = |index: usize| Vec::from_iter((index > first).then(|| index - 1));
    (first..first + length).map(|index| Task { seconds, needs: needs(index) }).collect()
}

fn row(work: &str, seconds: f64, (yardstick, its_seconds): (&str, f64), goal: f64) {
    static HEADER: Once = Once::new();
    HEADER.call_once(|| {
        println!("| Work | hiveform | Against | Its time | Ratio | Goal |");
        println!("|---|--:|---|--:|--:|--:|");
    });
    let ratio = seconds / its_seconds;
    let ratio = bold_if(ratio > goal, format!("{ratio:.2}x"));
    let [ours, its] = [seconds, its_seconds].map(|it| shown(it * 1000.0));
    println!("| {work} | {ours} | {yardstick} | {its} | {ratio} | {goal}x |");
}

fn median_of(rounds: usize, seconds: impl Fn() -> f64) -> f64 {
    let mut times = Vec::from_iter((0..rounds).map(|_| Duration::from_secs_f64(seconds())));
    median(&mut times) / 1000.0
}

/// The chain is declared last, so that the manifest's order is the worst one.
pub fn mixed() {
    for (tie, words) in [(Tie::After, "`after`"), (Tie::On, "`on`")] {
        let mut tasks = Vec::from_iter((0..18).map(|_| Task { seconds: 3.0, needs: Vec::new() }));
        tasks.extend(chain(18, 6, 3.0));
        let night = Night { tasks, tie, places: Some(4), check_seconds: 1.0 };
        let work = format!("18 loose tasks and a chain of 6 by {words}, in 4 places");
        row(&work, median_of(3, || night.time()), ("the bound", night.bound()), 1.25);
    }
}

/// `SEED` picks other graphs.
pub fn random() {
    let first = std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut nights = Vec::new();
    for seed in first..first + 5 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut task = |index: usize| {
            let mut needs =
                Vec::from_iter((0..random.usize(..=index.min(2))).map(|_| random.usize(..index)));
            needs.sort();
            needs.dedup();
            // From 1 to 8 seconds, with more short tasks than long ones.
            Task { seconds: (8f64.powf(random.f64()) * 10.0).round() / 10.0, needs }
        };
        let tasks = (0..100).map(&mut task).collect();
        let night = Night { tasks, tie: Tie::After, places: Some(8), check_seconds: 1.0 };
        let seconds = night.time();
        let bound = night.bound();
        eprintln!("seed {seed}: {seconds:.1} s, with a bound of {bound:.1} s");
        nights.push((seconds, bound));
    }
    nights.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    let (seconds, bound) = nights[nights.len() / 2];
    row("Random graphs of 100 tasks in 8 places, the median", seconds, ("the bound", bound), 1.3);
}

pub fn long_chain() {
    let time = |length| median_of(3, || Night::instant_chain(length).time());
    row("A chain of 100 instant tasks", time(100), ("a chain of 10", time(10)), 11.0);
}

/// The time until the chain has landed. The supervisor creates every workspace.
pub fn slow_setup() {
    let time = |last: &str| {
        let setup = "setup.run = '[ $HIVEFORM_BRANCH != slow ] || sleep 20'";
        let crew = Night::instant_chain(5).crew(setup, last);
        crew.hiveform(&["apply", "--confirm", "--target", "policy"]).exits(0);
        let mut trial = Trial::from(crew.hiveform_command(&["supervise", "--until-done"]));
        trial.ending = crate::measure::Ending::Line("workspace.t4:land: done");
        trial.time().as_secs_f64()
    };
    let [with, without] = ["slow.agent = ['agent', '0']", ""].map(|it| median_of(5, || time(it)));
    row("A chain of 5 instant tasks beside a setup of 20 s", with, ("without it", without), 1.1);
}
