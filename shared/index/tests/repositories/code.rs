//! What a change would run with a target's credentials.

use weir_core::preview::proposal::{Code, CodeKind};

use crate::proposals::between;
use crate::support::{NONE, Repo, View};

/// A change to the target `app`, which gains commits.
struct Change {
    repo: Repo,
    base: View,
}

impl Change {
    fn from(files: &str) -> Self {
        let repo = Repo::new(&format!("=== app/backend.tf\nBACKEND\n{files}"));
        let base = repo.index();
        repo.add("=== app/unrelated.tf\nresource \"terraform_data\" \"unrelated\" {}\n");
        Self { repo, base }
    }

    fn code(&self, files: &str) -> Vec<Code> {
        between(&self.base, &self.repo.add(files).index()).affected.remove("app").unwrap().code
    }

    /// Each with `+` before it if it is new.
    fn providers(&self, files: &str) -> Vec<String> {
        let providers = self.code(files).into_iter().filter(|code| code.kind == CodeKind::Provider);
        providers.map(|code| format!("{}{}", if code.new { "+" } else { "" }, code.name)).collect()
    }

    fn others(&self, files: &str) -> Vec<Code> {
        self.code(files).into_iter().filter(|code| code.kind != CodeKind::Provider).collect()
    }

    fn listed(&self, files: &str) -> Vec<String> {
        self.others(files).iter().map(|code| format!("{:?} {}", code.kind, code.name)).collect()
    }

    /// Checks that the base's one piece of code is not listed, and that each edit makes it another.
    #[track_caller]
    fn assert_each_alters(&self, edits: &[&str]) {
        assert_eq!(self.listed(""), NONE);
        let mut identities = Vec::new();
        for edit in edits {
            let found = self.others(edit);
            assert_eq!(found.len(), 1, "after {edit}: {found:#?}");
            assert!(!identities.contains(&found[0].identity), "{edit} left the identity as it was");
            identities.push(found[0].identity.clone());
        }
    }
}

#[test]
fn providers_are_found_however_they_are_named() {
    let change = Change::from(
        "=== app/main.tf\nresource \"aws_vpc\" \"main\" {}\n=== other/main.tf\nBACKEND\nprovider \"random\" {}\n",
    );
    assert_eq!(change.providers(""), ["hashicorp/aws"]);
    let found = change.providers(
        r#"=== app/more.tf
terraform {
  required_providers {
    alias   = { source = "Registry.Terraform.io/ACME/Tool" }
    private = { source = "example.com/acme/private" }
    legacy  = "~> 1.0"
    swapped = { source = "acme/before" }
  }
}
resource "random_id" "a" {}
resource "unused_thing" "b" { provider = chosen.west }
data "terraform_remote_state" "c" {}
ephemeral "vault_token" "d" {}
check "e" {
  data "http" "e" {}
}
import {
  to = imported_thing.f
  id = "f"
}
module "m" { source = "../modules/m" }
=== app/override.tf.json
{"terraform": {"required_providers": {"swapped": {"source": "acme/after"}}}}
=== app/shadowed.tf
provider "shadowed" {}
=== app/shadowed.tofu
provider "tofuonly" {}
=== modules/m/main.tf.json
{"resource": {"alias_thing": {"g": {}}}}
"#,
    );
    let expected = "+acme/after +acme/tool +example.com/acme/private +hashicorp/alias hashicorp/aws \
        +hashicorp/chosen +hashicorp/http +hashicorp/imported +hashicorp/legacy hashicorp/random \
        +hashicorp/tofuonly +hashicorp/vault";
    assert_eq!(found.join(" "), expected);
}

#[test]
fn a_providers_identity_follows_its_version() {
    let required = |version| {
        format!("=== app/main.tf\nterraform {{\n  required_providers {{\n    aws = \"{version}\"\n  }}\n}}\n")
    };
    let change = Change::from(&required("5"));
    let identity = |files: &str| change.code(files).remove(0).identity;
    let (first, second) = (identity(""), identity(&required("6")));
    assert_ne!(first, second);
    assert_eq!(identity("=== app/more.tf\nresource \"aws_vpc\" \"a\" {}\n"), second);
    let lock = "=== app/.terraform.lock.hcl\nprovider \"registry.opentofu.org/hashicorp/aws\" { version = \"6.1\" }\n";
    assert_ne!(identity(lock), second);
}

#[test]
fn external_programs_are_found_in_any_spelling() {
    let found = Change::from("").others(
        r#"=== app/main.tf
terraform {
  required_providers {
    harmless = { source = "hashicorp/external" }
  }
}
data "external" "renamed" {
  provider = harmless
  program  = ["a"]
}
data "harmless_thing" "implied" {}
check "health" {
  data "external" "checked" { program = ["b"] }
}
=== app/more.tf.json
{"data": {"external": {"json": {"program": ["c"]}}}}
"#,
    );
    let describe =
        |code: &Code| format!("{:?} {} {}:{}", code.kind, code.name, code.file, code.line.unwrap());
    assert_eq!(
        found.iter().map(describe).collect::<Vec<_>>(),
        [
            "ExternalProgram data.external.renamed app/main.tf:6",
            "ExternalProgram data.harmless_thing.implied app/main.tf:10",
            "ExternalProgram data.external.checked app/main.tf:12",
            "ExternalProgram data.external.json app/more.tf.json:1",
        ]
    );
}

const PROGRAM: &str = r#"=== app/main.tf
variable "word" { default = "a" }
module "m" {
  source = "../modules/m"
  count  = local.copies
  word   = base64decode(var.word)
  query  = terraform_data.query.input
}
=== app/locals.tf
locals { copies = 0 }
=== app/query.tf
resource "terraform_data" "query" { input = "a" }
=== modules/m/main.tf
variable "word" {}
variable "query" {}
data "external" "run" {
  program = ["python3", "${path.module}/run.py", var.word]
  query   = { text = var.query }
}
=== modules/m/run.py
import helper
"#;

#[test]
fn a_program_changes_with_all_that_it_reads() {
    Change::from(PROGRAM).assert_each_alters(&[
        "=== modules/m/run.py\nimport os\n",
        "=== modules/m/helper.py\n",
        "=== app/locals.tf\nlocals { copies = 1 }\n",
        "=== app/query.tf\nresource \"terraform_data\" \"query\" { input = \"b\" }\n",
        "=== app/terraform.tfvars\nword = \"b\"\n",
        "=== app/weir.toml\nvars.word = \"c\"\n",
        "=== modules/m/override.tf\ndata \"external\" \"run\" { working_dir = \"/\" }\n",
    ]);
}

#[test]
fn a_program_that_only_moves_is_the_same() {
    let change = Change::from(PROGRAM);
    change.repo.git(&["mv", "modules/m/main.tf", "modules/m/moved.tf"]);
    let edits = "=== app/locals.tf\n\n# Copies.\nlocals {\n  copies = 0\n  other = 1\n}\n\
        === app/README.md\n=== app/terraform.tfvars\nother = 1\n";
    assert_eq!(change.listed(edits), NONE);
}

#[test]
fn past_the_limit_on_hashing_any_change_lists_a_program() {
    let program = |number| format!("data \"external\" \"p{number}\" {{ program = [local.long] }}\n");
    let programs: Vec<_> = (0..40).map(program).collect();
    let long = "a".repeat(1 << 20);
    let change =
        Change::from(&format!("=== app/main.tf\nlocals {{ long = \"{long}\" }}\n{}", programs.concat()));
    assert_ne!(change.listed(""), NONE);
}

#[test]
fn another_targets_program_is_new_to_this_one() {
    let program = "data \"external\" \"run\" { program = [\"true\"] }\n";
    let change = Change::from(&format!("=== other/main.tf\nBACKEND\n{program}"));
    assert_eq!(change.listed(&format!("=== app/main.tf\n{program}")), ["ExternalProgram data.external.run"]);
}

#[test]
fn provisioners_are_listed_when_they_differ() {
    let resource = |size, input, line| {
        format!(
            "=== app/main.tf\nresource \"aws_instance\" \"web\" {{\n  size = {size}\n  input = {input}\n  \
             provisioner \"remote-exec\" {{ inline = [\"{line} ${{self.input}}\"] }}\n}}\n"
        )
    };
    let change = Change::from(&resource(1, 1, "a"));
    assert_eq!(change.listed(&resource(2, 1, "a")), NONE);
    change.assert_each_alters(&[&resource(2, 1, "b"), &resource(2, 2, "b")]);
    let json = r#"=== app/more.tf.json
{"removed": {"from": "null_resource.a", "provisioner": [{"local-exec": {"command": "a"}}]}}"#;
    assert_eq!(
        change.listed(json),
        ["Provisioner aws_instance.web (remote-exec)", "Provisioner removed (local-exec)"]
    );
}

#[test]
fn remote_modules_are_listed_by_source_and_version() {
    let call = |version, cidr| {
        format!(
            "=== app/main.tf\nmodule \"vpc\" {{\n  source = \"acme/vpc/aws\"\n  version = \"{version}\"\n  cidr = {cidr}\n}}\n"
        )
    };
    let change = Change::from(&call(1, 1));
    assert_eq!(change.listed(&call(1, 2)), NONE);
    assert_eq!(change.listed(&call(2, 2)), ["RemoteModule acme/vpc/aws"]);
    let private = "=== app/main.tf\nmodule \"a\" { source = \"git::https://me:token@example.com/a?sshkey=key&ref=v1\" }\n";
    assert_eq!(change.listed(private), ["RemoteModule git::https://example.com/a?ref=v1"]);
    let disguised = "https://example.com/a@github.com/acme/vpc";
    let call = format!("=== app/main.tf\nmodule \"a\" {{ source = \"{disguised}\" }}\n");
    assert_eq!(change.listed(&call), [format!("RemoteModule {disguised}")]);
}

#[test]
fn a_computed_source_hides_nothing() {
    let change = Change::from(
        "=== app/main.tf\nmodule \"m\" { source = local.source }\n=== modules/m/main.tf\n\n\
         === app/locals.tf\nlocals { source = \"../modules/m\" }\n",
    );
    assert_eq!(change.listed(""), NONE);
    let program = "=== modules/m/main.tf\ndata \"external\" \"run\" {}\n";
    assert_eq!(change.listed(program), ["ExternalProgram data.external.run"]);
    assert_eq!(
        change.listed("=== app/locals.tf\nlocals { source = \"acme/m/aws\" }\n"),
        ["RemoteModule module.m"]
    );
}

#[test]
fn settings_that_run_a_command_are_listed() {
    let found = Change::from("").listed(
        r#"=== app/main.tf
terraform {
  encryption {
    key_provider "external" "key" { command = ["a"] }
    key_provider "pbkdf2" "plain" {}
  }
}
provider "aws" {
  region              = "eu-west-1"
  shared_config_files = ["config"]
}
provider "helm" { kubernetes = local.cluster }
provider "kubernetes" {
  dynamic "exec" {
    for_each = [1]
    content { command = "b" }
  }
}
data "terraform_remote_state" "a" { config = { shared_credentials_files = ["c"] } }
resource "helm_release" "a" {
  postrender { binary_path = "d" }
}
=== app/more.tf.json
{"provider": {"kubectl": {"cluster": [{"exec": {"command": "e"}}]}}}
=== app/weir.toml
backend_files = ["state.hcl"]
=== app/state.hcl
shared_config_files = ["config"]
"#,
    );
    let expected = [
        "terraform (key_provider.external.key)",
        "provider.aws (shared_config_files)",
        "provider.helm (kubernetes)",
        "provider.kubernetes (exec)",
        "data.terraform_remote_state.a (config)",
        "helm_release.a (postrender)",
        "provider.kubectl (cluster)",
        "backend (shared_config_files)",
    ];
    assert_eq!(found, expected.map(|name| format!("ExternalProgram {name}")));
}

#[test]
fn a_setting_changes_with_its_command_and_not_with_its_neighbours() {
    let provider = |host| {
        format!(
            "=== app/main.tf\nprovider \"kubernetes\" {{\n  host = {host}\n  exec {{ command = module.m.command }}\n}}\n"
        )
    };
    let output = |command| format!("=== modules/m/main.tf\noutput \"command\" {{ value = \"{command}\" }}\n");
    let call = "=== app/call.tf\nmodule \"m\" { source = \"../modules/m\" }\n";
    let change = Change::from(&format!("{}{}{call}", provider(1), output("aws")));
    assert_eq!(change.listed(&provider(2)), NONE);
    change.assert_each_alters(&[&output("sh"), &output("bash")]);
}

#[test]
fn the_environment_is_listed_by_entry() {
    let change = Change::from(
        "=== app/weir.toml\nenv = { KEPT = \"1\", BASH_ENV = \"./start.sh\" }\n=== app/start.sh\n",
    );
    assert_eq!(change.listed("=== app/data.json\n"), NONE);
    change.assert_each_alters(&[
        "=== app/start.sh\ntrue\n",
        "=== app/weir.toml\nenv = { KEPT = \"1\", BASH_ENV = \"other\" }\n",
    ]);
    assert_eq!(change.listed("=== app/weir.toml\nenv = { KEPT = \"1\", ADDED = \"1\" }\n"), ["Other ADDED"]);
}

#[test]
fn bundled_plugins_are_listed() {
    let plugin = "=== app/terraform.d/plugins/registry.opentofu.org/hashicorp/aws/6.0.0/linux_amd64/plugin\n";
    let change = Change::from(plugin);
    change.assert_each_alters(&[&format!("{plugin}a"), &format!("{plugin}b")]);
    let unpacked =
        "=== app/.terraform/modules/modules.json\n{}\n=== app/weir.toml\ninputs = [\".terraform\"]\n";
    assert_eq!(change.listed(unpacked), ["Other app/terraform.d", "Other app/.terraform"]);
    assert_eq!(
        Change::from("").listed("=== app/terraform.d -> ../tools\n=== tools/plugin\n"),
        ["Other app/terraform.d"]
    );
}

#[test]
fn a_changed_file_that_cannot_be_read_is_listed() {
    let change = Change::from("=== app/odd.tf\noutput {");
    change.assert_each_alters(&["=== app/odd.tf\noutput { a", "=== app/odd.tf\noutput { b"]);
    let repeated = r#"=== app/main.tf.json
{"provider": {"helm": {"kubernetes": {"exec": {"command": "a"}, "exec": []}}}}"#;
    assert!(Change::from("").listed(repeated).contains(&"Other app/main.tf.json".to_owned()));
}
