//! A world in memory: it answers the planner's questions, and obeys its actions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use reconcilers::facts::*;
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::policy::Policy;
use reconcilers::manifest::{Diagnostic, Host};
use reconcilers::names::{Branch, CommitId, GateName, PathPattern, WorkspaceId, sha256_hex};
use reconcilers::plan::Plan;
use reconcilers::plan::action::Action;
use reconcilers::plan::address::Address;
use reconcilers::plan::change::Change;
use serde::Deserialize;

const NOW: Timestamp = Timestamp::constant(1_798_761_600, 0); // 2027-01-01
const LONG_AGO: Timestamp = Timestamp::UNIX_EPOCH;
const ROOT: &str = "/wt";
const HOST: HostAbilities = HostAbilities {
    name: "claude",
    host: Host::Claude,
    converses: true,
    has_sandbox: false,
    reviews_hooks: None,
    login: "log in",
};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    pub repository: Repository,
    pub members: Vec<Member>,
    pub ledger: Ledger,
    pub tasks: Tasks,
    trailers: Trailers,
    #[serde(skip)]
    pub policy: Option<Policy>,
    /// The sources that cannot be read, by the name of their field here.
    unknown: BTreeMap<String, Unknown>,
    /// A branch that is not listed has not started.
    pub merges: BTreeMap<Branch, Verdict>,
    /// Pairs of an ancestor and its descendant.
    ancestry: BTreeSet<(CommitId, CommitId)>,
    activity: BTreeMap<PathBuf, Activity>,
    titles: BTreeMap<WorkspaceId, String>,
    keys: BTreeMap<PathBuf, WorkspaceId>,
    former_names: BTreeMap<Branch, Vec<Branch>>,
    pub uncommitted: BTreeMap<PathBuf, Vec<Obstacle>>,
    contents: BTreeMap<PathBuf, Contents>,
    pub occupied: BTreeSet<PathBuf>,
    pub includes: BTreeMap<PathPattern, Include>,
    pub lacking: BTreeMap<PathBuf, Lacking>,
    failing_bases: BTreeMap<Branch, FailingBase>,
    signs: BTreeMap<PathBuf, AgentSigns>,
}

pub fn commit(digit: char) -> CommitId {
    digit.to_string().repeat(40).parse().unwrap()
}

/// A change that adds these files, and has nothing wrong with it.
pub fn change(files: &[&str]) -> NetChange {
    let digest = || sha256_hex(files.concat()).parse().unwrap();
    let added = |path: &&str| ChangedFile {
        path: path.to_string(),
        content: Some("1".into()),
        ..ChangedFile::default()
    };
    NetChange {
        conflicts: vec![],
        files: files.iter().map(added).collect(),
        size: DiffSize::default(),
        digest: digest(),
        digest_in_context: digest(),
        lines: vec![],
        is_plain_merge: true,
        is_missed_by_plain_merge: false,
        incomplete: vec![],
        markers: vec![],
        nested_repositories: vec![],
        outside_links: vec![],
        included: vec![],
        credentials: vec![],
        taken_out: vec![],
        brought_in: vec![],
    }
}

pub fn path_of(branch: &Branch) -> PathBuf {
    Path::new(ROOT).join(branch.flat_name())
}

fn id_of(branch: &Branch) -> WorkspaceId {
    branch.flat_name().parse().unwrap()
}

/// A prompt file holds its own name, unless it is `missing.md`. Names that start with `recorded` are
/// on record.
pub fn desire(manifest: &str) -> Result<Desired, Vec<Diagnostic>> {
    Desired::parse(
        manifest,
        &|file| match file {
            "missing.md" => Err("cannot read missing.md".into()),
            _ => Ok(file.into()),
        },
        &|names| names.into_iter().filter(|it| !it.as_str().starts_with("recorded")).collect(),
    )
}

impl Model {
    /// Fills in what is not given: a Primary on `main`, which is at commit 0 here and on `origin`.
    pub fn with_primary(mut self) -> Self {
        let repository = &mut self.repository;
        let main = "main".parse::<Branch>().unwrap();
        repository.primary = "/shop".into();
        repository.primary_branch.get_or_insert(main.clone());
        repository.branches.entry(main.clone()).or_insert(commit('0'));
        if repository.remotes.is_empty() {
            let branches = [(main.clone(), commit('0'))].into();
            let origin = RemoteRefs { head: Some(main), branches, ..RemoteRefs::default() };
            repository.remotes.insert("origin".parse().unwrap(), origin);
        }
        self
    }

    /// A registered worktree, on a branch that is at commit 1.
    pub fn open(&mut self, branch: &Branch) {
        let head = self.repository.branches.entry(branch.clone()).or_insert(commit('1')).clone();
        let path = path_of(branch);
        let id = id_of(branch);
        self.remove(&path);
        self.repository.children.push(Worktree {
            path: path.clone(),
            head: Some(head),
            branch: Some(branch.clone()),
            detached: false,
            gone: false,
        });
        let membership = Membership::Open;
        let gates = BTreeMap::new();
        self.members.push(Member { id, worktree: path, membership, gates });
    }

    pub fn archive(&mut self, branch: &Branch) {
        self.member(branch).membership = Membership::Archived { at: LONG_AGO };
    }

    pub fn report_done(&mut self, branch: &Branch) {
        self.open(branch);
        self.member(branch).gates.insert(GateName::done(), GateMark::default());
        self.merges.entry(branch.clone()).or_insert(Verdict::NotMerged);
    }

    /// Its gates are set, and it is merged at commit 0 unless `merges` says otherwise.
    pub fn finish(&mut self, branch: &Branch) {
        let marks = GateName::defaults().into_iter().map(|gate| (gate, GateMark::default()));
        self.member(branch).gates = marks.collect();
        let proof = Proof { kind: ProofKind::Squash, commit: commit('0') };
        self.merges.entry(branch.clone()).or_insert(Verdict::Merged(proof));
    }

    fn member(&mut self, branch: &Branch) -> &mut Member {
        self.members.iter_mut().find(|member| member.id == id_of(branch)).unwrap()
    }

    fn remove(&mut self, path: &Path) {
        self.repository.children.retain(|worktree| worktree.path != path);
        self.members.retain(|member| member.worktree != path);
    }

    /// The policy that an apply of `desired` records.
    pub fn approve(&self, desired: &Desired) -> Option<Policy> {
        let model = Self { policy: None, unknown: BTreeMap::new(), ..self.clone() };
        let plan = model.settle(|facts| reconcilers::plan(desired, facts, Some(&Address::Policy)));
        plan.actions.into_iter().find_map(|action| match action.change {
            Change::RecordPolicy(record) => record.to,
            _ => None,
        })
    }

    pub fn plan(&self, desired: &Desired) -> Plan {
        self.settle(|facts| reconcilers::plan(desired, facts, None))
    }

    pub fn settle(&self, decide: impl Fn(&Facts) -> Plan) -> Plan {
        let mut facts = Facts {
            under_way: Default::default(),
            now: NOW,
            repository: self.repository.clone(),
            is_fetched: false,
            failing_bases: self.failing_bases.clone(),
            worktree_root: ROOT.into(),
            app: Ok(None),
            anti_hall: Ok(Default::default()),
            members: self.read("members", self.members.clone()),
            ledger: self.read("ledger", self.ledger.clone()),
            tasks: self.tasks.clone(),
            trash: self.read("trash", Vec::new()),
            policy: self.read("policy", self.policy.clone()),
            units: Ok(Default::default()),
            hooks: Ok(Default::default()),
            fallback_policy: Policy::default(),
            hosts: |_| &HOST,
            costly: Costly::default(),
        };
        for _ in 0..10 {
            let plan = decide(&facts);
            if !facts.costly.has_open() {
                return plan;
            }
            self.look_up(&mut facts.costly);
        }
        panic!("the planner asks something that the model does not answer");
    }

    fn read<T>(&self, source: &str, value: T) -> Fact<T> {
        self.unknown.get(source).cloned().map_or(Ok(value), Err)
    }

    fn answer<Q: Ord, A>(&self, source: &str, asked: &mut Questions<Q, A>, of: impl Fn(&Q) -> A) {
        asked.answer(|all| all.iter().map(|question| self.read(source, of(question))).collect());
    }

    fn look_up(&self, costly: &mut Costly) {
        fn at<A: Clone + Default>(answers: &BTreeMap<PathBuf, A>, path: &Path) -> A {
            answers.get(path).cloned().unwrap_or_default()
        }
        self.answer("merges", &mut costly.merges, |question| {
            self.merges.get(&question.branch).cloned().unwrap_or(Verdict::NotStarted)
        });
        self.answer("histories", &mut costly.histories, |question| {
            let has_work = self.merges.get(&question.branch) == Some(&Verdict::NotMerged);
            let own =
                BranchCommit { id: question.head.clone(), parents: vec![], is_made_here: true };
            let commits = Vec::from_iter(has_work.then_some(own));
            BranchHistory { bases: vec![commit('0')], commits, ..BranchHistory::default() }
        });
        self.answer("changes", &mut costly.changes, |_| change(&["file"]));
        self.answer("includes", &mut costly.includes, |entry| {
            let Included::Entry(entry) = entry else { return Include::Missing };
            self.includes.get(entry).cloned().unwrap_or(Include::Missing)
        });
        self.answer("ancestry", &mut costly.ancestry, |pair| self.ancestry.contains(pair));
        self.answer("commit_times", &mut costly.commit_times, |_| LONG_AGO);
        self.answer("activity", &mut costly.activity, |(path, ..)| at(&self.activity, path));
        self.answer("signs", &mut costly.agents, |question| AgentState {
            signs: at(&self.signs, &question.path),
            ..AgentState::default()
        });
        self.answer("in_use", &mut costly.in_use, |_| false);
        self.answer("running", &mut costly.running, |_| false);
        self.answer("provider_refusals", &mut costly.provider_refusals, |()| Vec::new());
        self.answer("programs", &mut costly.programs, |(name, _)| Some(name.clone()));
        self.answer("trust", &mut costly.trust, |_| Trust::Given);
        self.answer("trailers", &mut costly.trailers, |_| self.trailers.clone());
        self.answer("closed", &mut costly.closed, |_| (None, None));
        self.answer("trash", &mut costly.trash, |()| Vec::new());
        self.answer("keys", &mut costly.keys, |path| self.keys.get(path).cloned());
        self.answer("former_names", &mut costly.former_names, |branch| {
            self.former_names.get(branch).cloned().unwrap_or_default()
        });
        self.answer("titles", &mut costly.titles, |id| self.titles.get(id).cloned());
        self.answer("focus", &mut costly.focus, |_| None);
        self.answer("health", &mut costly.health, |_| StoreHealth::Writable {
            summary_is_stale: false,
            ailments: Default::default(),
        });
        self.answer("claims", &mut costly.claims, |()| Vec::new());
        self.answer("prunable", &mut costly.prunable, |_| None);
        self.answer("uncommitted", &mut costly.uncommitted, |path| at(&self.uncommitted, path));
        self.answer("contents", &mut costly.contents, |(path, _)| at(&self.contents, path));
        self.answer("occupied", &mut costly.occupied, |path| self.occupied.contains(path));
        self.answer("lacking", &mut costly.lacking, |(path, _)| at(&self.lacking, path));
    }

    pub fn obey(&mut self, action: &Action) {
        let Some(branch) = action.address.branch() else {
            if let (Change::RecordTasks(record), Some(policy)) = (&action.change, &mut self.policy)
            {
                return record.apply_to(policy);
            }
            let Change::RecordPolicy(record) = &action.change else { panic!("{action:?}") };
            return self.policy.clone_from(&record.to);
        };
        let path = path_of(branch);
        let mut record = self.ledger.remove(branch).unwrap_or_default();
        let mut set_up = |title: Option<&String>, include: &[PathBuf], ports: &[_]| {
            self.titles.extend(title.map(|title| (id_of(branch), title.clone())));
            let lacking = self.lacking.entry(path.clone()).or_default();
            lacking.ignored.retain(|file| !include.contains(file));
            record.ports.extend(ports.iter().cloned().zip(20_000..));
        };
        match &action.change {
            Change::Create(create) => {
                set_up(create.title.as_ref(), &create.include, &create.ports);
                record = Record {
                    session: Session::of(create.agent.clone()),
                    ports: record.ports,
                    ..Record::default()
                };
                self.open(branch);
            }
            Change::Update(update) => {
                let title = update.title.as_ref().and_then(|title| title.to.as_ref());
                set_up(title, &update.include, &update.ports);
                record.session.command = update.agent.clone().or(record.session.command);
            }
            Change::Archive(archive) => {
                record.life.archived = Some(Retirement::new(archive.head.clone(), true, NOW));
                self.archive(branch);
            }
            Change::Restore(_) => self.member(branch).membership = Membership::Open,
            Change::Delete(_) => {
                record.life.deleted = true;
                self.remove(&path);
            }
            Change::Check(check) => {
                let run = |command| Run::after(None, &check.head, command, None, PathBuf::new());
                record
                    .results
                    .checks
                    .extend(check.as_written.iter().map(|(gate, it)| (gate.clone(), run(it))));
            }
            Change::Land(land) => {
                let run = |command| Run::after(None, &land.head, command, None, PathBuf::new());
                record.results.land = land.command.command().map(run);
                record
                    .results
                    .checks
                    .extend(land.checks.iter().map(|(gate, it)| (gate.clone(), run(it))));
                let proof = Proof { kind: ProofKind::Squash, commit: commit('0') };
                self.merges.insert(branch.clone(), Verdict::Merged(proof));
            }
            other => panic!("the model cannot {}", other.op()),
        }
        self.ledger.insert(branch.clone(), Record { path, ..record });
    }
}
