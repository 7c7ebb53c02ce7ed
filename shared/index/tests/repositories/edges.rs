use std::fmt::Write;

use weir_core::settings::Binding;
use weir_index::Cache;

use crate::support::{NONE, Repo, View, index, options};

fn reader(name: &str, key: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"{name}\" {{\n  backend = \"s3\"\n  config = {{ bucket = \"states\", key = \"{key}\" }}\n}}\n"
    )
}

/// A component that reads the managed states of others.
fn component(name: &str, upstreams: &[&str]) -> String {
    let readers =
        upstreams.iter().map(|upstream| reader(upstream, &format!("infra/{upstream}/default.tfstate")));
    format!("=== {name}/main.tf\nBACKEND\n{}", readers.collect::<String>())
}

#[test]
fn remote_states_match_on_bucket_and_key() {
    let view = index(&format!(
        r#"{}
=== other/main.tf
terraform {{
  backend "s3" {{
    bucket = "another"
    key    = "infra/net/default.tfstate"
  }}
}}
{}output "a" {{ value = [data.terraform_remote_state.net.outputs.vpc, data.terraform_remote_state.net.outputs["zone"]] }}
{}output "a" {{ value = data.terraform_remote_state.net.outputs[var.name] }}
=== stranger/main.tf
BACKEND
{}{}{}"#,
        component("net", &["net"]),
        component("app", &["net"]),
        component("all", &["net"]),
        reader("absent", "infra/absent/default.tfstate"),
        reader("unknown", "${aws_vpc.x.id}"),
        reader("nearly_unknown", "${aws_vpc.x.id}.tfstate"),
    ));
    assert_eq!(view.edges(), ["all <- net output:*", "app <- net output:vpc output:zone"]);
    assert_eq!(view.indexed.edges[0].site.as_ref().unwrap().to_string(), "all/main.tf:4");
    view.assert_problems(&[]);
}

#[test]
fn remote_states_match_workspaces() {
    let view = index(
        r#"
=== weir.toml
workspaces = ["blue", "green"]
=== net/main.tf
terraform {
  backend "s3" {
    key                  = "net"
    workspace_key_prefix = "spaces"
  }
}
=== app/main.tf
BACKEND
data "terraform_remote_state" "net" {
  backend   = "s3"
  workspace = terraform.workspace
  config    = { bucket = "states", key = "net", workspace_key_prefix = "spaces" }
}
"#,
    );
    assert_eq!(view.state("net+blue"), "s3://states/spaces/blue/net");
    assert_eq!(view.edges(), ["app+blue <- net+blue", "app+green <- net+green"]);
}

#[test]
fn the_runner_is_told_of_reads_that_name_no_credentials() {
    let view = index(
        r#"
=== app/main.tf
BACKEND
module "states" {
  source   = "../states"
  for_each = toset(["a", "b"])
  name     = each.key
}
data "terraform_remote_state" "own_role" {
  backend = "s3"
  config  = { bucket = "b", key = "k", assume_role = { role_arn = "arn" } }
}
=== states/main.tf
variable "name" {}
data "terraform_remote_state" "one" {
  backend = "s3"
  config  = { bucket = "b-${aws_vpc.x.id}", key = var.name } # why
}
"#,
    );
    let [read] = &view.target("app").execution.state_reads[..] else { panic!("expected one read") };
    assert_eq!((read.module.as_str(), read.name.as_str()), ("states", "one"));
    assert_eq!(read.config, r#"{ bucket = "b-${aws_vpc.x.id}", key = var.name }"#);
    assert_eq!(
        read.locations.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["s3://b-*/a", "s3://b-*/b"]
    );
}

#[test]
fn offline_stand_ins_give_the_same_edges() {
    let mut view = index(&format!(
        "=== weir.toml\nvars = {{ repository = '{{repository}}' }}\n{}{}{}=== templated/main.tf\nBACKEND\nvariable \"repository\" {{}}\n{}",
        component("net", &[]),
        component("old/net", &[]),
        component("app", &["net"]),
        reader("net", "${var.repository}/old/net/default.tfstate"),
    ));
    let online = view.edges();
    assert_eq!(online, ["app <- net", "templated <- old/net"]);
    view.indexed = weir_index::survey(&view.snapshot, &Cache::default()).unwrap();
    assert_eq!(view.edges(), online);
}

#[test]
fn parameters_link_readers_to_writers() {
    let view = index(
        r#"
=== writer/main.tf
BACKEND
module "publish" {
  source = "../publish"
  values = { vpc = aws_vpc.x.id, "zones/a" = "a" }
}
=== publish/main.tf
variable "values" {}
resource "aws_ssm_parameter" "this" {
  for_each = var.values
  name     = "/net/${each.key}"
}
=== by-name/main.tf
BACKEND
data "aws_ssm_parameter" "x" { name = "/net/vpc:3" }
=== by-arn/main.tf
BACKEND
ephemeral "aws_ssm_parameter" "x" { arn = "arn:aws:ssm:eu-west-1:111111111111:parameter/net/vpc" }
=== by-path/main.tf
BACKEND
data "aws_ssm_parameters_by_path" "x" { path = "/net/zones/" }
=== deep/main.tf
BACKEND
data "aws_ssm_parameters_by_path" "x" {
  path      = "/net"
  recursive = true
}
=== partly/main.tf
BACKEND
data "aws_ssm_parameter" "x" { name = "/${aws_vpc.x.id}/vpc" }
=== unlinked/main.tf
BACKEND
data "aws_ssm_parameter" "absent" { name = "/net/absent" }
data "aws_ssm_parameter" "unknown" { name = "/${aws_vpc.x.id}" }
data "aws_ssm_parameters_by_path" "shallow" { path = "/" }
"#,
    );
    let expected = [
        "by-arn <- writer parameter:/net/vpc",
        "by-name <- writer parameter:/net/vpc",
        "by-path <- writer parameter:/net/zones/*",
        "deep <- writer parameter:/net/*",
        "partly <- writer parameter:/*/vpc",
    ];
    assert_eq!(view.edges(), expected);
}

#[test]
fn parameters_stay_within_their_account_and_region() {
    let repo = Repo::new(
        r#"
=== writer/main.tf
BACKEND
resource "aws_ssm_parameter" "x" { name = "/x" }
=== read/main.tf
data "aws_ssm_parameter" "x" { name = "/x" }
=== same/main.tf
BACKEND
module "read" { source = "../read" }
=== region/main.tf
BACKEND
provider "aws" {
  alias  = "far"
  region = "us-west-2"
}
module "read" {
  source    = "../read"
  providers = { aws = aws.far }
}
=== elsewhere/main.tf
BACKEND
module "read" { source = "../read" }
=== elsewhere/assuming/main.tf
BACKEND
provider "aws" {
  assume_role { role_arn = "arn:aws:iam::111111111111:role/reader" }
}
module "read" { source = "../../read" }
"#,
    );
    let binding = |path: &str, account| Binding {
        paths: vec![path.to_owned()],
        environments: vec!["*".to_owned()],
        plan_role_arn: format!("arn:aws:iam::{account}:role/plan"),
        ..Binding::default()
    };
    let mut options = options();
    options.bindings = vec![binding("elsewhere/**", "222222222222"), binding("**", "111111111111")];
    let view = View::new(repo.commit(), &options);
    assert_eq!(view.edges(), ["elsewhere/assuming <- writer parameter:/x", "same <- writer parameter:/x"]);
}

#[test]
fn declared_dependencies_keep_to_their_environment() {
    let view = index(&format!(
        r#"{}{}{}{}
=== weir.toml
[environments.dev]
[environments.stage]
after = ["dev"]
[environments.prod]
after = ["stage"]

[[components]]
paths = ["net", "app"]
environments = ["dev", "prod"]
depends_on = ["net", "../dns"]
=== audit/weir.toml
depends_on = ["*@prod"]
ignore_dependencies = ["dns"]
"#,
        component("net", &[]),
        component("app", &[]),
        component("dns", &[]),
        component("audit", &["dns"]),
    ));
    let expected = [
        "app@dev <- dns",
        "app@dev <- net@dev",
        "app@prod <- app@dev",
        "app@prod <- dns",
        "app@prod <- net@prod",
        "audit <- app@prod",
        "audit <- net@prod",
        "net@dev <- dns",
        "net@prod <- dns",
        "net@prod <- net@dev",
    ];
    assert_eq!(view.edges(), expected);
    view.assert_problems(&[]);
}

#[test]
fn an_inferred_cycle_runs_in_a_stable_order() {
    let repo = Repo::new(
        &[component("a", &["b"]), component("b", &["c"]), component("c", &["a"]), component("d", &["a"])]
            .concat(),
    );
    let view = repo.index();
    assert_eq!(view.edges(), ["b <- a", "c <- a", "c <- b", "d <- a"]);
    assert_eq!(view.stopped(), NONE);
    view.assert_problems(&[
        "Warning a/main.tf:4 …a needs b (remote state, a/main.tf:4), b needs c…a, then b, then c",
    ]);
    assert_eq!(repo.add("=== a/weir.toml\ndepends_on = ['c']").index().ids(), ["b", "c", "a", "d"]);
}

#[test]
fn errors_stop_only_the_targets_that_they_name() {
    let view = index(&format!(
        "{}=== a/weir.toml\ndepends_on = ['b']\n=== b/weir.toml\ndepends_on = ['a']\n=== typo/weir.toml\ndepends_on = ['flne']
=== x/weir.toml\nstate_key = 'one'\n=== y/weir.toml\nstate_key = 'one'\n=== fine/weir.toml\ndepends_on = ['a']",
        ["a", "b", "fine", "typo", "x", "y"].map(|name| component(name, &[])).concat()
    ));
    assert_eq!(view.stopped(), ["a", "b", "typo", "x", "y"]);
    assert_eq!(view.edges(), ["fine <- a"]);
    view.assert_problems(&[
        "Error typo/weir.toml:1 …did you mean `fine`?",
        "Error a/weir.toml:1 …a needs b (depends_on, a/weir.toml:1), b needs a (depends_on, b/weir.toml:1)",
        "Error y/weir.toml:1 x and y both keep their state at s3://states/one",
    ]);
}

#[test]
fn order_files_ascend_and_yield_to_real_edges() {
    let components =
        [component("a", &[]), component("b", &[]), component("c", &[]), component("d", &["a"])].concat();
    let view = index(&format!("{components}=== a/ORDER\n14\n=== b/ORDER\n\u{feff}7\r\n=== d/ORDER\n-1"));
    assert_eq!(view.ids(), ["c", "b", "a", "d"]);
    assert_eq!(view.edges(), ["a <- b", "b <- c", "d <- a", "d <- b"]);
    view.assert_problems(&["Warning d/ORDER ORDER puts d before a"]);
}

#[test]
fn order_files_make_few_edges_between_large_groups() {
    let mut files = String::new();
    for number in 0..100 {
        writeln!(files, "{}=== c{number}/ORDER\n{}", component(&format!("c{number}"), &[]), number % 2)
            .unwrap();
    }
    let view = index(&files);
    assert!(view.edges().len() < 200);
    let upstreams = |id: &str| view.target(id).upstreams.iter().map(|upstream| upstream.target.as_str());
    for later in (1..100).step_by(2) {
        let reached = upstreams(&format!("c{later}")).flat_map(|gate| upstreams(gate).chain([gate])).count();
        assert_eq!(reached, 50);
    }
}

#[test]
fn a_parameter_outside_a_hierarchy_links_with_or_without_its_slash() {
    let view = index(
        r#"
=== writer/main.tf
BACKEND
resource "aws_ssm_parameter" "a" { name = "vpc" }
resource "aws_ssm_parameter" "b" { name = "/zone" }
=== reader/main.tf
BACKEND
data "aws_ssm_parameter" "a" { name = "arn:aws:ssm:eu-west-1:111111111111:parameter/vpc" }
data "aws_ssm_parameter" "b" { name = "zone" }
"#,
    );
    assert_eq!(view.edges(), ["reader <- writer parameter:/zone parameter:vpc"]);
}
