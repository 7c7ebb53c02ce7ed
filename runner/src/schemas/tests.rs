use std::cell::RefCell;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use weir_core::job::Order;

use super::*;
use crate::environment::{Environment, variables};
use crate::workspace;

const TOOLS: [&str; 2] = ["tofu", "terraform"];
const PLAN: &str = "plan -json -out=plan";
const SHOW: &str = "show -json plan";
const APPLY: &str = "apply -json plan";
/// Only its schema says that the result is sensitive.
const PASSWORD: &str = "resource \"random_password\" \"it\" {\n length = 8\n}\n";
const PET: &str = "resource \"random_pet\" \"it\" {}\n";
const AWS: &str = r#"
provider "aws" {
  access_key                  = "unused"
  secret_key                  = "unused"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  region                      = "us-east-1"
}
provider "aws" {
  alias                       = "far"
  access_key                  = "unused"
  secret_key                  = "unused"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  region                      = "eu-west-1"
}
data "aws_region" "near" {}
data "aws_region" "far" {
  provider = aws.far
}
output "regions" {
  value = [data.aws_region.near.region, data.aws_region.far.region]
}
data "aws_iam_policy_document" "it" {
  statement {
    actions = ["s3:GetObject"]
  }
}
resource "aws_ssm_parameter" "it" {
  name  = "it"
  type  = "SecureString"
  value = provider::aws::trim_iam_role_path("arn:aws:iam::111111111111:role/a/b")
}
resource "aws_db_instance" "it" {
  instance_class      = "db.t3.micro"
  password_wo         = "write-only"
  password_wo_version = 1
}
resource "aws_mq_broker" "it" {
  broker_name        = "it"
  engine_type        = "ActiveMQ"
  engine_version     = "5.18"
  host_instance_type = "mq.t3.micro"
  user {
    username = "it"
    password = "in-a-nested-set"
  }
}
resource "aws_s3_bucket_lifecycle_configuration" "it" {
  bucket = "it"
  count  = 0
}
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}
"#;

/// A root module with one provider, and a child module.
struct Root {
    tool: ToolRunner,
    _directory: TempDir,
    _endpoint: TcpListener,
}

impl Root {
    async fn new(program: &'static str, source: &str) -> Self {
        assert!(std::env::var("TF_CLI_CONFIG_FILE").is_ok(), "the providers' mirror comes with `make test`");
        let (directory, endpoint) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (mut order, far) = (Order::default(), Instant::now() + Duration::from_mins(10));
        order.target.execution.env = variables([
            ("AWS_ENDPOINT_URL", &*format!("http://{}", endpoint.local_addr().unwrap())),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        let tool = ToolRunner {
            program,
            directory: directory.path().to_owned(),
            environment: RefCell::new(Environment::new(&order, std::env::vars())),
            interrupt_at: far,
            kill_at: far,
            cancel: Notify::new(),
            log: RefCell::default(),
        };
        let root = Self { tool, _directory: directory, _endpoint: endpoint };
        fs::create_dir(root.tool.directory.join("child")).unwrap();
        root.write("child.tf", "module \"child\" {\n source = \"./child\"\n}\n");
        root.write("child/main.tf", "");
        root.write("main.tf", source);
        root.run("init").await;
        root
    }

    fn write(&self, name: &str, source: &str) {
        fs::write(self.tool.directory.join(name), source).unwrap();
    }

    async fn run(&self, line: &str) -> Vec<u8> {
        let output = self.tool.read(&arguments(line), &Variables::new()).await;
        output.unwrap_or_else(|error| panic!("{error}\n{}", self.tool.log.borrow().text()))
    }

    fn installed(&self) -> Installed {
        Installed::find(&self.tool.directory, |_| true).unwrap()
    }

    /// It has the schemas of the source's types, and of those that were `kept`.
    async fn stand_in(&self, kept: &[&str]) -> StandIn<'_> {
        let sockets = self.tool.directory.join("sockets");
        let source: String = workspace::sources(&self.tool.directory).collect::<Vec<_>>().join("\n");
        let _ = fs::remove_dir_all(&sockets);
        let wanted = super::words(&source).chain(kept.iter().copied()).map(str::to_owned).collect();
        StandIn::start(&self.tool, self.installed(), &sockets, async { wanted }).await.unwrap()
    }

    /// Plans both ways, which must come to the same. Leaves the stand-in's plan.
    async fn compare(&self, stand_in: &StandIn<'_>) -> Value {
        self.run(PLAN).await;
        let own = parsed(&self.run(SHOW).await);
        let finished = plan(stand_in).await.unwrap();
        assert_eq!(finished.exit, Exit::Code(0), "{}", self.log());
        assert_eq!(parsed(&show(stand_in).await.unwrap()), own);
        own
    }

    /// Puts a script before the provider, as if `init` had installed both. It finds the provider in `$real`.
    fn wrap(&self, script: &str) {
        let program = self.installed().program;
        let (package, real) = (program.parent().unwrap(), program.canonicalize().unwrap());
        fs::remove_file(package).expect("the package is a link to the mirror");
        fs::create_dir(package).unwrap();
        fs::write(&program, format!("#!/bin/sh\nreal={}\n{script}\n", real.display())).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn first_resource(&self) -> Value {
        parsed(self.read("terraform.tfstate").as_bytes())["resources"][0].take()
    }

    fn log(&self) -> String {
        self.tool.log.borrow().text().to_owned()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.tool.directory.join(name)).unwrap_or_default()
    }
}

fn arguments(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

async fn plan(stand_in: &StandIn<'_>) -> Result<Finished, String> {
    stand_in.plan(&arguments(PLAN), &Variables::new()).await.unwrap()
}

async fn show(stand_in: &StandIn<'_>) -> Result<Vec<u8>, String> {
    stand_in.show(&arguments(SHOW), &Variables::new()).await
}

async fn apply(stand_in: &StandIn<'_>) -> Exit {
    stand_in.apply(&arguments(APPLY), &Variables::new()).await.unwrap().exit
}

/// Without the time, and with one order for what the tools list in any.
fn parsed(json: &[u8]) -> Value {
    let mut value: Value = serde_json::from_slice(json).unwrap();
    value["timestamp"].take();
    if let Some(Value::Array(attributes)) = value.get_mut("relevant_attributes") {
        attributes.sort_by_key(Value::to_string);
    }
    value
}

#[tokio::test]
async fn the_tools_plan_and_apply_the_same_either_way_or_the_plan_is_refused() {
    for program in TOOLS {
        let root = Root::new(program, PASSWORD).await;
        let stand_in = root.stand_in(&[]).await;
        assert!(stand_in.can_forward());
        let json = root.compare(&stand_in).await;
        assert_eq!(json["resource_changes"][0]["change"]["after_sensitive"]["result"], true);
        root.run(APPLY).await;
        let before = root.first_resource();
        assert_eq!(before["type"], "random_password");

        // A new type in a module. The tool's own plan is applied through the stand-in.
        root.write("child/main.tf", PET);
        let stand_in = root.stand_in(&[]).await;
        root.run(PLAN).await;
        let types = stand_in.named(&show(&stand_in).await.unwrap());
        assert_eq!(Vec::from_iter(&types), ["random_password", "random_pet"]);
        assert_eq!(apply(&stand_in).await, Exit::Code(0), "{}", root.log());
        assert_eq!(root.first_resource(), before);

        // A type that is only in the state: with a schema version, and then with none.
        for (own, child, gone) in [("", PET, "random_password"), (PASSWORD, "", "random_pet")] {
            root.write("main.tf", own);
            root.write("child/main.tf", child);
            let stand_in = root.stand_in(&[]).await;
            assert_eq!(plan(&stand_in).await.err(), Some(unforeseen(gone)), "{}", root.log());
            root.run(PLAN).await;
            assert!(show(&stand_in).await.is_err());
        }
        let stand_in = root.stand_in(&["random_pet"]).await;
        root.compare(&stand_in).await;
        assert_eq!(apply(&stand_in).await, Exit::Code(0));
        assert!(!root.read("terraform.tfstate").contains("random_pet"));

        // An error of the source's own is no reason to plan again.
        root.write("main.tf", &PASSWORD.replace('8', "-1"));
        assert_eq!(plan(&stand_in).await.unwrap().exit, Exit::Code(1));
    }
}

#[tokio::test]
async fn each_configuration_has_a_process_of_its_own_that_ends_with_the_command() {
    let aliased = |name| {
        format!(
            "provider \"random\" {{ alias = \"{name}\" }}\nresource \"random_pet\" \"{name}\" {{ provider = random.{name} }}\n"
        )
    };
    for program in TOOLS {
        let root = Root::new(program, &["a", "b", "c"].map(aliased).concat()).await;
        root.wrap("echo $$ >>started.$PHASE; exec $real");
        root.tool.environment.borrow_mut().parameters = variables([("PHASE", "plan")]);
        let stand_in = root.stand_in(&[]).await;
        assert_eq!(plan(&stand_in).await.unwrap().exit, Exit::Code(0), "{}", root.log());
        root.tool.environment.borrow_mut().parameters = variables([("PHASE", "apply")]);
        assert_eq!(apply(&stand_in).await, Exit::Code(0));
        for started in ["started.plan", "started.apply"].map(|name| root.read(name)) {
            // One more is left over if the shared one was busy at the last configuration.
            assert!((3..=4).contains(&started.lines().count()), "{started}");
            assert!(started.lines().all(|pid| !Path::new("/proc").join(pid).exists()));
        }
        root.write("main.tf", &["a", "b", "c", "d", "e", "f", "g"].map(aliased).concat());
        assert_eq!(plan(&stand_in).await.err().unwrap(), "it has more than 6 configurations");
    }
}

#[tokio::test]
async fn a_crash_reaches_the_log_and_a_changed_provider_is_left_to_the_tool() {
    let root = Root::new("tofu", PET).await;
    root.wrap(
        "[ -e plan ] || exec $real\necho >>crashes; printf 'a secret\\npanic: boom\\nits stack\\n' >&2",
    );
    let stand_in = root.stand_in(&[]).await;
    plan(&stand_in).await.unwrap();
    assert_eq!(apply(&stand_in).await, Exit::Code(1));
    assert!(root.log().contains("crashed:\npanic: boom\nits stack") && !root.log().contains("a secret"));

    let (crashes, program) = (root.read("crashes"), root.installed().program);
    fs::copy(&program, root.tool.directory.join("copy")).unwrap();
    fs::rename(root.tool.directory.join("copy"), &program).unwrap();
    assert_eq!(apply(&stand_in).await, Exit::Code(1));
    assert!(root.log().contains("does not match any of the checksums"), "{}", root.log());
    assert_eq!(root.read("crashes"), crashes);
}

#[tokio::test]
async fn an_interrupt_saves_the_state_and_a_nested_tool_is_refused() {
    for program in TOOLS {
        let source = format!(
            r#"{PET}resource "terraform_data" "it" {{
              input = random_pet.it.id
              provisioner "local-exec" {{
                command = "{program} providers schema -json; echo $? >nested; exec sleep 600"
              }}
            }}"#
        );
        let root = Root::new(program, &source).await;
        let stand_in = root.stand_in(&[]).await;
        plan(&stand_in).await.unwrap();
        let cancel = async {
            while root.read("nested").is_empty() {
                sleep(Duration::from_millis(20)).await;
            }
            root.tool.cancel.notify_one();
        };
        assert_eq!(tokio::join!(apply(&stand_in), cancel).0, Exit::Cancelled);
        assert_eq!(root.first_resource()["type"], "random_pet");
        assert_eq!(root.read("nested"), "1\n");
        assert!(root.log().contains("a program that the tool started asked for it"));
    }
}

#[tokio::test]
#[ignore = "takes half a minute; run it when the version of a tool or of the AWS provider changes"]
async fn the_tools_plan_the_same_with_a_stand_in_for_the_aws_provider() {
    for program in TOOLS {
        let root = Root::new(program, AWS).await;
        let json = root.compare(&root.stand_in(&[]).await).await;
        let parameter = json["resource_changes"].as_array().unwrap().last().unwrap();
        assert_eq!(parameter["change"]["after_sensitive"]["value"], true);
        assert_eq!(json["output_changes"]["regions"]["after"], json!(["us-east-1", "eu-west-1"]));
    }
}

#[test]
fn an_answer_of_an_unknown_form_is_not_used_and_an_old_provider_is_told_apart() {
    // A fixed-size number, and a message that is cut short.
    for answer in [&[0x0d, 0, 0, 0, 0][..], &[0x12, 0x05, 0x0a]] {
        assert!(Narrowed::new(answer, &Names::new()).is_none());
    }
    for (capability, needs_asking) in [(0x08, true), (0x10, false)] {
        let answer = [0x32, 0x02, capability, 0x01];
        let narrowed = Narrowed::new(&answer, &Names::new()).unwrap();
        assert_eq!((&narrowed.answer[..], narrowed.needs_asking), (&answer[..], needs_asking));
    }
}
