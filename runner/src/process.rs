//! Runs the tool and the hooks within the job's time limits.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use weir_plan::{Line, ToolError};

use crate::environment::{Environment, Variables};
use crate::log::Log;

/// How long a hook has to end after its SIGTERM, and how long output is awaited after any exit.
pub const GRACE: Duration = Duration::from_secs(5);

pub struct ToolRunner {
    pub program: &'static str,
    pub directory: PathBuf,
    pub environment: RefCell<Environment>,
    pub interrupt_at: Instant,
    pub kill_at: Instant,
    /// Interrupts what is running.
    pub cancel: Notify,
    pub log: RefCell<Log>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    /// It stopped by itself after its one signal, for the time.
    Interrupted,
    /// The same, for a person.
    Cancelled,
    Killed,
}

pub struct Finished {
    pub exit: Exit,
    pub errors: Vec<ToolError>,
    pub warnings: Vec<ToolError>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Tool,
    Script,
}

/// It gets `variables` and no others.
pub fn command(program: impl AsRef<OsStr>, directory: &Path, variables: &Variables) -> Command {
    let mut command = Command::new(program);
    command.current_dir(directory).env_clear().envs(variables);
    // In a group of its own, it gets no signal but the one that is sent here.
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .kill_on_drop(true);
    command
}

/// For a child that has not been waited for.
pub fn kill_group(child: &Child) {
    let _ = pid(child).map(|pid| kill_process_group(pid, Signal::KILL));
}

fn pid(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.cast_signed())
}

impl ToolRunner {
    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &[String], added: &Variables) -> Command {
        let mut command = command(program, &self.directory, &self.environment.borrow().variables());
        command.args(arguments).envs(added);
        command
    }

    /// Runs a command of the tool whose output is JSON lines for the log, and interrupts it at `until`.
    pub async fn run(&self, arguments: &[String], added: &Variables, until: Instant) -> io::Result<Finished> {
        self.note(&format!("$ {} {}", self.program, arguments[0]));
        self.supervise(self.command(self.program, arguments, added), Kind::Tool, until).await
    }

    /// It gets `variables` and no others.
    pub async fn run_script(&self, script: &str, variables: &Variables, until: Instant) -> io::Result<Exit> {
        let mut command = command("sh", &self.directory, variables);
        command.args(["-c", script]);
        Ok(self.supervise(command, Kind::Script, until).await?.exit)
    }

    async fn supervise(&self, mut command: Command, kind: Kind, until: Instant) -> io::Result<Finished> {
        let finished =
            RefCell::new(Finished { exit: Exit::Interrupted, errors: Vec::new(), warnings: Vec::new() });
        if Instant::now() >= until {
            return Ok(finished.into_inner());
        }
        let mut terminate = signal(SignalKind::terminate())?;
        let mut child = command.spawn()?;
        let pid = pid(&child).ok_or(io::ErrorKind::NotFound)?;
        let stdout = self.follow(child.stdout.take(), kind, &finished);
        let stderr = self.follow(child.stderr.take(), kind, &finished);
        let ended = Notify::new();

        let wait = async {
            let stop = async {
                tokio::select! {
                    () = sleep_until(until) => Exit::Interrupted,
                    _ = terminate.recv() => Exit::Interrupted,
                    () = self.cancel.notified() => Exit::Cancelled,
                }
            };
            let exit = tokio::select! {
                status = child.wait() => status?.code().map_or(Exit::Killed, Exit::Code),
                stopped = stop => {
                    // A second signal would make the tool drop its state and keep its lock.
                    let kill_at = match kind {
                        Kind::Tool => kill_process(pid, Signal::INT).map(|()| self.kill_at),
                        Kind::Script => kill_process_group(pid, Signal::TERM).map(|()| Instant::now() + GRACE),
                    }?;
                    let code = match timeout_at(kill_at, child.wait()).await {
                        Ok(status) => status?.code(),
                        Err(_) => child.kill().await.map(|()| None)?,
                    };
                    if code.is_some() || kind == Kind::Script { stopped } else { Exit::Killed }
                }
            };
            // Whatever it left running would hold the pipes open.
            let _ = kill_process_group(pid, Signal::KILL);
            ended.notify_one();
            io::Result::Ok(exit)
        };
        let output = async {
            tokio::select! {
                biased;
                read = async { tokio::try_join!(stdout, stderr) } => read.map(drop),
                // So would what has left the group.
                () = async { ended.notified().await; sleep(GRACE).await } => Ok(()),
            }
        };
        let (exit, ()) = tokio::try_join!(wait, output)?;
        Ok(Finished { exit, ..finished.into_inner() })
    }

    async fn follow(
        &self,
        pipe: Option<impl AsyncRead + Unpin>,
        kind: Kind,
        into: &RefCell<Finished>,
    ) -> io::Result<()> {
        let mut lines = BufReader::new(pipe.ok_or(io::ErrorKind::BrokenPipe)?).split(b'\n');
        while let Some(bytes) = lines.next_segment().await? {
            let text = String::from_utf8_lossy(&bytes);
            if kind == Kind::Script {
                self.note(&text);
                continue;
            }
            let (line, mut finished) = (Line::read(&text), into.borrow_mut());
            self.note(&line.text);
            finished.errors.extend(line.error);
            finished.warnings.extend(line.warning);
        }
        Ok(())
    }

    /// Runs a short command whose output is data that must stay out of the log.
    pub async fn output(
        &self,
        arguments: &[String],
        added: &Variables,
        until: Instant,
    ) -> io::Result<Output> {
        let output = timeout_at(until, self.command(self.program, arguments, added).output()).await??;
        if !output.status.success() && !output.stderr.is_empty() {
            self.note(String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(output)
    }

    /// The same, for one that must succeed.
    pub async fn read(&self, arguments: &[String], added: &Variables) -> io::Result<Vec<u8>> {
        let output = self.output(arguments, added, self.kill_at).await?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let (program, status) = (self.program, output.status);
        Err(io::Error::other(format!("`{program} {}` ended with {status}; its log says why", arguments[0])))
    }

    pub fn note(&self, text: &str) {
        self.log.borrow_mut().add(text);
    }
}
