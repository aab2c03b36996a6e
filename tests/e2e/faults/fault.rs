//! The faults, and running a command under one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;
use rusqlite::Connection;
use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};

use super::changes::Change;
use super::manifest::pick;
use super::sight::{files, rows};
use super::trial::Trial;
use super::verbs::{Call, Started, Verb, owned};
use super::world::{Provider, World};
use crate::rig::{Run, skip, wait_until};

/// A percentage of the time that the command took with no fault.
type Moment = u32;

#[derive(Debug, Clone)]
pub enum Fault {
    KillAt(String),
    KillProcess(Moment),
    KillGroup(Moment),
    /// git and the other commands that it started too, as when a service is stopped by force.
    KillEverything(Moment),
    /// The command is run again at once, while what the killed one started still works.
    KillAndRepeat(Moment),
    /// The same, just as a script of the user's starts.
    KillInScriptAndRepeat,
    Terminate(Moment),
    FullDisk {
        free_kib: u32,
    },
    ReadOnlyHome,
    Locked(Database),
    Corrupt(Database),
    /// These two name a fault of the stand-in.
    HungApp(&'static str),
    LyingApp(&'static str),
    /// The remote refuses each `fetch` or `push`, and quotes the credentials.
    Refused(&'static str),
    ClockJump {
        hours: i32,
        after_readings: u32,
    },
    BusyAgents(Moment),
    RacingApplies(Moment),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Database {
    Store,
    State,
    App,
}

const DATABASES: [Database; 3] = [Database::Store, Database::State, Database::App];

/// Runs the rest of its words with a copy of the folder `$3` in the place of `$1`, on a disk that has
/// `$2` KiB free. What they leave of it is copied to `$4`.
const ON_A_FULL_DISK: &str = r#"
    set -e; root=$1 free=$2 before=$3 after=$4; shift 4
    mount -t tmpfs tmpfs "$root"; cp -a "$before/." "$root"
    mount -o remount,size=$(($(df -k --output=used "$root" | tail -n 1) + free))k "$root"
    code=0; (cd "$PWD" && exec "$@") || code=$?
    cp -a "$root/." "$after"; exit $code"#;
/// Without namespaces, a write past this size fails as it would on a full disk.
const WITH_SMALL_FILES: &str = r#"trap '' XFSZ; ulimit -f $(($1 * 2)); shift; exec "$@""#;
const IN_A_READ_ONLY_HOME: &str = r#"mount -o bind,ro "$HOME" "$HOME" && cd "$PWD" && exec "$@""#;
/// Time runs this much faster where the test would wait out a timeout.
const HASTE: [&str; 4] = ["faketime", "-m", "-f", "+0 x20"];

static CAN_MOUNT: LazyLock<bool> = LazyLock::new(|| works(&["unshare", "--mount", "true"]));
pub static CAN_SET_CLOCK: LazyLock<bool> =
    LazyLock::new(|| works(&[&HASTE[..], &["true"]].concat()));

fn works(words: &[&str]) -> bool {
    let works =
        Command::new(words[0]).args(&words[1..]).output().is_ok_and(|it| it.status.success());
    if !works {
        skip(&format!("the faults that need `{}`", words[0]));
    }
    works
}

impl Fault {
    pub fn random(random: &mut Rng, world: &World, trial: &Trial) -> Self {
        loop {
            let moment = random.u32(..100);
            let database = pick(random, &DATABASES);
            let lies = [
                "no-effect",
                "late-failure",
                "half-create",
                "drops-title",
                "archives-by-branch",
                "unconfirmed-terminal",
                "listing",
                "overcounts",
                "closed",
            ];
            let hangs = ["slow-listing", "slow-archive", "slow-delete", "hangs-after-printing"];
            let fault = match random.u8(..41) {
                38..41 => Self::Refused(pick(random, &["fetch", "push"])),
                34..36 => Self::KillAndRepeat(moment),
                36..38 => Self::KillInScriptAndRepeat,
                0..9 => match random.choice(&trial.steps) {
                    Some(step) => Self::KillAt(step.clone()),
                    None => continue,
                },
                9..13 => Self::KillProcess(moment),
                13..16 => Self::KillGroup(moment),
                16..19 => Self::KillEverything(moment),
                19 => Self::Terminate(moment),
                20..23 => Self::FullDisk { free_kib: 4 * random.u32(..80) },
                23 => Self::ReadOnlyHome,
                24 => Self::Locked(database),
                25 => Self::Corrupt(database),
                26 => Self::HungApp(pick(random, &hangs)),
                27..29 => Self::LyingApp(pick(random, &lies)),
                29 => Self::ClockJump {
                    hours: pick(random, &[1, -1, 48, -48, 9600, -9600]),
                    after_readings: pick(random, &[0, moment]),
                },
                30..32 => Self::BusyAgents(moment),
                _ => Self::RacingApplies(moment),
            };
            if world.can_have(&fault, trial) {
                return fault;
            }
        }
    }

    pub fn kind(&self) -> String {
        match self {
            Self::Locked(_) | Self::Corrupt(_) => format!("{self:?}"),
            _ => format!("{self:?}").split(['(', ' ']).take(1).collect(),
        }
    }

    pub fn is_a_kill(&self) -> bool {
        self.kind().starts_with("Kill")
    }

    /// It changes what there is to do.
    pub fn moves_the_goal(&self) -> bool {
        matches!(self, Self::ClockJump { .. } | Self::BusyAgents(_) | Self::RacingApplies(_))
    }

    /// It can leave git, the app or a user's command half done, which only a person can mend.
    pub fn hurts_others(&self) -> bool {
        use Fault::*;
        matches!(
            self,
            KillEverything(_)
                | Terminate(_)
                | FullDisk { .. }
                | ReadOnlyHome
                | HungApp(_)
                | LyingApp(_)
        )
    }
}

impl World<'_> {
    pub fn can_have(&self, fault: &Fault, trial: &Trial) -> bool {
        let verb = trial.call.verb;
        // Mail is lost if this release is stopped between taking it and printing it.
        let is_consuming =
            matches!(verb, Verb::Pull(_)) && self.provider == Provider::DevSwarm("2.5.3");
        let exists = |database| trial.databases.contains(&database);
        match *fault {
            Fault::KillEverything(_) | Fault::Terminate(_) => !is_consuming,
            Fault::KillAndRepeat(_) | Fault::KillInScriptAndRepeat => {
                matches!(verb, Verb::Apply | Verb::Spawn(_) | Verb::MergeLocally(_))
            }
            Fault::Refused(_) => verb.converges() || matches!(verb, Verb::Spawn(_)),
            Fault::FullDisk { .. } => *CAN_MOUNT || !is_consuming,
            Fault::ReadOnlyHome => *CAN_MOUNT,
            Fault::Locked(database) => exists(database) && !is_consuming && *CAN_SET_CLOCK,
            Fault::Corrupt(database) => exists(database),
            Fault::HungApp(_) => self.app.is_some() && !is_consuming && *CAN_SET_CLOCK,
            Fault::LyingApp(_) => self.app.is_some(),
            Fault::ClockJump { .. } => *CAN_SET_CLOCK,
            Fault::BusyAgents(_) => verb.converges(),
            Fault::RacingApplies(_) => verb == Verb::Apply,
            _ => true,
        }
    }

    fn database(&self, database: Database) -> PathBuf {
        match database {
            Database::Store => self.store(),
            Database::State => self.state_file("state.db"),
            Database::App => self.rig.app_database(),
        }
    }

    /// Those that have tables by now.
    pub fn databases(&self) -> Vec<Database> {
        let tables = |it| rows(&self.database(it), "SELECT 1 FROM sqlite_schema", |_| Ok(()));
        DATABASES.into_iter().filter(|it| tables(*it).is_some_and(|it| !it.is_empty())).collect()
    }

    /// Runs the trial's command under the fault, and then takes the fault away.
    pub fn inflict(&mut self, trial: &Trial, fault: &Fault) -> Run {
        let call = &trial.call;
        let at = |moment| trial.took * moment / 100;
        let mut kill =
            |moment, strike: fn(Pid)| self.wait(self.start(call, &[]), at(moment), strike);
        match *fault {
            Fault::KillProcess(moment) => kill(moment, |pid| _ = kill_process(pid, Signal::KILL)),
            Fault::KillGroup(moment) => {
                kill(moment, |pid| _ = kill_process_group(pid, Signal::KILL))
            }
            Fault::Terminate(moment) => kill(moment, |pid| _ = kill_process(pid, Signal::TERM)),
            Fault::KillEverything(moment) => {
                let run = kill(moment, kill_session);
                self.remove_gits_locks();
                run
            }
            Fault::KillAndRepeat(moment) => {
                let first = self.start(call, &[]);
                thread::sleep(at(moment));
                _ = kill_process(first.pid, Signal::KILL);
                self.repeat_beside(call, first)
            }
            Fault::KillInScriptAndRepeat => {
                let first = self.start(call, &owned(&["sh", "-c", "VICTIM=$$ exec \"$@\"", "sh"]));
                wait_until("it has died", || {
                    getpgid(Some(first.pid)).is_err() || is_zombie(first.pid)
                });
                self.repeat_beside(call, first)
            }
            Fault::KillAt(ref step) => {
                self.under(call, &["env", &format!("HIVEFORM_CRASH_AT={step}")])
            }
            Fault::Refused(what) => self.under(call, &["env", &format!("REFUSED={what}")]),
            Fault::FullDisk { free_kib } => self.on_a_full_disk(call, &free_kib.to_string()),
            Fault::ReadOnlyHome => {
                self.under(call, &["unshare", "--mount", "sh", "-c", IN_A_READ_ONLY_HOME, "sh"])
            }
            Fault::Locked(database) => {
                let locker = Connection::open(self.database(database)).unwrap();
                locker.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE").unwrap();
                self.under(call, &HASTE)
            }
            Fault::Corrupt(database) => self.with_damage(call, &self.database(database)),
            Fault::HungApp(name) | Fault::LyingApp(name) => {
                self.app.iter().for_each(|app| app.play(name));
                let run =
                    self.under(call, if let Fault::HungApp(_) = fault { &HASTE } else { &[] });
                // One of them mends itself.
                self.app.iter().for_each(|app| _ = fs::remove_file(app.fault(name)));
                run
            }
            Fault::ClockJump { hours, after_readings } => {
                let when = format!("FAKETIME_START_AFTER_NUMCALLS={after_readings}");
                let jump = ["faketime", "-m", "--exclude-monotonic", "-f", &format!("{hours:+}h")];
                self.under(call, &[&["env", &when][..], &jump].concat())
            }
            Fault::BusyAgents(moment) => self.beside_agents(call, at(moment)),
            Fault::RacingApplies(moment) => {
                let sweep = self.call(Verb::Supervise).unwrap();
                let order =
                    if moment % 2 == 0 { [&sweep, call, call] } else { [call, &sweep, call] };
                let racers =
                    order.map(|call| (self.start(call, &[]), thread::sleep(at(moment) / 8)).0);
                let [.., last] = racers.map(|racer| self.finish(racer));
                last
            }
        }
    }

    fn repeat_beside(&mut self, call: &Call, killed: Started) -> Run {
        let repeat = self.start(call, &[]);
        let [killed, _] = [killed, repeat].map(|it| self.finish(it));
        killed
    }

    pub fn under(&mut self, call: &Call, wrapper: &[&str]) -> Run {
        self.finish(self.start(call, &owned(wrapper)))
    }

    fn on_a_full_disk(&mut self, call: &Call, free: &str) -> Run {
        if !*CAN_MOUNT {
            return self.under(call, &["sh", "-c", WITH_SMALL_FILES, "sh", free]);
        }
        let root = self.rig.root.clone();
        let before = self.save();
        let after = self.save_nothing();
        let [root, from, to] =
            [&root, before.folder(), after.folder()].map(|it| it.to_str().unwrap());
        let run = self.under(
            call,
            &["unshare", "--mount", "sh", "-c", ON_A_FULL_DISK, "sh", root, free, from, to],
        );
        self.put_back(&after);
        run
    }

    /// Every page but the first is overwritten. Afterwards a person puts back a sound copy.
    fn with_damage(&mut self, call: &Call, database: &Path) -> Run {
        Connection::open(database)
            .unwrap()
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
            .unwrap();
        let sound = fs::read(database).unwrap();
        let mut damaged = sound.clone();
        damaged.iter_mut().skip(4096).for_each(|byte| *byte = b'x');
        fs::write(database, &damaged).unwrap();
        self.check_the_plan_knows_nothing();
        let run = self.under(call, &[]);
        assert!(
            fs::read(database).unwrap() == damaged,
            "promise 3: a damaged database was written"
        );
        fs::write(database, sound).unwrap();
        run
    }

    /// The agents were there before the command. In the app, a file that comes during a delete is
    /// at the mercy of the app.
    fn beside_agents(&mut self, call: &Call, delay: Duration) -> Run {
        let sight = self.sight();
        let may_write = self.app.is_none() || self.memory.confirmed.is_empty();
        let started = self.start(call, &[]);
        thread::sleep(delay / 2);
        for branch in sight.with_worktree() {
            if may_write {
                self.make(Change::Ignored(branch));
                self.make(Change::Commit(branch));
            }
            if let Some(id) = &sight.workspaces[branch].id {
                let text = self.memory.new_text();
                let sent =
                    self.attempt(None, &["hiveform", "send", "--to", id, "--message", &text]);
                sent.inspect(|()| self.memory.was_sent(&text, 1));
            }
        }
        self.finish(started)
    }

    /// As git tells a person to, once it has been killed.
    fn remove_gits_locks(&self) {
        for folder in [self.rig.repo.join(".git"), self.rig.root.join("origin.git")] {
            files(&folder, ".lock").for_each(|lock| fs::remove_file(lock).unwrap());
        }
    }
}

fn is_zombie(pid: Pid) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid()))
        .is_ok_and(|it| it.contains(") Z "))
}

/// Kills all that share the leader's mark, whatever session they have moved to. The leader goes
/// first, so that it sees none of the others die.
pub fn kill_session(leader: Pid) {
    let _ = kill_process(leader, Signal::KILL);
    let mark = format!("FAULT_LEADER={}\0", leader.as_raw_pid());
    let member = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = fs::read(entry.path().join("environ")).ok()?;
        String::from_utf8_lossy(&environment).contains(&mark).then_some(pid)
    };
    for pid in fs::read_dir("/proc").unwrap().flatten().filter_map(member) {
        let _ = kill_process(pid, Signal::KILL);
    }
}
