//! Runs the tool within the job's time limits.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until, timeout_at};
use weir_plan::{Line, ToolError};

/// A tool that logs without end must not exhaust the build's memory.
const MAX_LOG_BYTES: usize = 64 << 20;

pub struct ToolRunner {
    pub program: &'static str,
    pub directory: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub interrupt_at: Instant,
    pub kill_at: Instant,
    pub log: RefCell<String>,
    pub warnings: RefCell<Vec<ToolError>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    /// It stopped by itself after its one SIGINT.
    Interrupted,
    Killed,
}

pub struct Finished {
    pub exit: Exit,
    pub errors: Vec<ToolError>,
}

impl ToolRunner {
    fn command(&self, arguments: &[String]) -> Command {
        let mut command = Command::new(self.program);
        command.args(arguments).current_dir(&self.directory).env_clear().envs(&self.environment);
        // In a group of its own, the tool gets no signal but the one that is sent here.
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true);
        command
    }

    /// Runs a command whose output is JSON lines for the log.
    pub async fn run(&self, arguments: &[String]) -> io::Result<Finished> {
        if Instant::now() >= self.interrupt_at {
            return Ok(Finished { exit: Exit::Interrupted, errors: Vec::new() });
        }
        self.note(&format!("$ {} {}", self.program, arguments[0]));
        let mut terminate = signal(SignalKind::terminate())?;
        let mut child = self.command(arguments).spawn()?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
        let (stdout, stderr) = (self.follow(child.stdout.take()), self.follow(child.stderr.take()));

        let wait = async {
            let mut interrupted = false;
            let status = tokio::select! {
                status = child.wait() => status?,
                () = async { tokio::select! { () = sleep_until(self.interrupt_at) => {}, _ = terminate.recv() => {} } } => {
                    // A second signal would make the tool drop its state and keep its lock.
                    interrupted = true;
                    kill_process(pid, Signal::INT)?;
                    if let Ok(status) = timeout_at(self.kill_at, child.wait()).await {
                        status?
                    } else {
                        child.kill().await?;
                        child.wait().await?
                    }
                }
            };
            // Whatever it left running would hold the pipes open.
            let _ = kill_process_group(pid, Signal::KILL);
            io::Result::Ok(match status.code() {
                None => Exit::Killed,
                Some(_) if interrupted => Exit::Interrupted,
                Some(code) => Exit::Code(code),
            })
        };
        let (exit, errors, more_errors) = tokio::try_join!(wait, stdout, stderr)?;
        Ok(Finished { exit, errors: [errors, more_errors].concat() })
    }

    async fn follow(&self, pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<ToolError>> {
        let mut lines = BufReader::new(pipe.ok_or(io::ErrorKind::BrokenPipe)?).split(b'\n');
        let mut errors = Vec::new();
        while let Some(bytes) = lines.next_segment().await? {
            let line = Line::read(&String::from_utf8_lossy(&bytes));
            self.note(&line.text);
            errors.extend(line.error);
            self.warnings.borrow_mut().extend(line.warning);
        }
        Ok(errors)
    }

    /// Runs a command that only reads, and whose output is data that must stay out of the log.
    pub async fn read(&self, arguments: &[String]) -> io::Result<Vec<u8>> {
        let output = timeout_at(self.kill_at, self.command(arguments).output()).await??;
        if output.status.success() {
            return Ok(output.stdout);
        }
        self.note(&String::from_utf8_lossy(&output.stderr));
        Err(io::Error::other(format!(
            "`{} {}` ended with {}; its log says why",
            self.program, arguments[0], output.status
        )))
    }

    fn note(&self, text: &str) {
        let mut log = self.log.borrow_mut();
        if log.len() > MAX_LOG_BYTES {
            // The end is what explains a failure.
            let cut = log.ceil_char_boundary(MAX_LOG_BYTES / 2);
            log.replace_range(..cut, "(the start of this log was dropped for its size)\n");
        }
        log.extend([text, "\n"]);
    }
}
