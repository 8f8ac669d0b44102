//! TLS, SASL and ACLs.

use super::*;

#[test]
fn a_login_over_tls_works_with_the_documented_acls_and_each_refusal_says_why() {
    let (Some(broker), history) = (broker(), History::with_breaks(2, 900)) else { return };
    let open = Topics::create(&broker, 1, &COMPACTED);
    open.publish(&history.0);
    let secure = Topics { brokers: broker.secure_address.clone(), prefix: open.prefix.clone(), partitions: 1 };
    let trusting = format!("'ssl.ca.location' = '{}'", broker.certificate);
    let login = |password: &str, trust: &str| {
        let sasl = format!("'sasl.mechanism' = 'PLAIN', 'sasl.username' = 'desk', 'sasl.password' = '{password}'");
        format!("'security.protocol' = 'SASL_SSL', {sasl}, {trust}")
    };
    let right = login("desk-secret", &trusting);
    let allow = |rights: &[&str]| {
        let who = ["--bootstrap-server", &broker.address, "--add", "--allow-principal", "User:desk"];
        broker.tool("org.apache.kafka.tools.AclCommand", &[&who, rights].concat(), "");
    };
    let assert_refused = |config: &str, cause: &str| {
        let home = Scratch::new();
        let daemon = Daemon::start(&home, config);
        daemon.await_log(cause);
        assert!(daemon.metric(UP) == Some(0.0) && !daemon.log().contains("-secret"));
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert_refused(&secure.lone_config(&login("wrong-secret", &trusting)), "Invalid username or password")
        });
        scope.spawn(|| assert_refused(&secure.lone_config(&login("desk-secret", "")), "certificate verify failed"));
        assert_refused(&secure.lone_config(&right), "Topic authorization failed");
    });

    let [ticks, events, state] = ["ticks", "events", "state"].map(|kind| open.name(kind));
    allow(&["--operation", "Read", "--topic", &ticks, "--topic", &state]);
    allow(&["--operation", "Write", "--topic", &events, "--topic", &state]);
    let (lone_home, group_home) = (Scratch::new(), Scratch::new());
    let lone = Daemon::start(&lone_home, &secure.lone_config(&right));
    await_observations(&[&lone], history.0.len());
    open.assert_events(&history);
    [UP, SINK_UP].into_iter().for_each(|up| lone.await_metric(up, 1));

    let member = Daemon::start(&group_home, &secure.group_config(&right));
    member.await_log("the group cannot be joined");
    assert!(member.metric(UP) == Some(0.0) && member.log().contains("allow DescribeConfigs"));
    allow(&["--operation", "Read", "--group", &open.prefix]);
    await_observations(&[&member], history.0.len());
    assert_eq!(lone.metric(UP), Some(1.0), "a lone reader needs no right to any group");
}

#[test]
fn properties_that_no_client_could_start_with_fail_the_check() {
    let (topics, home) = (Topics::named(&format!("127.0.0.1:{}", free_port()), 1), Scratch::new());
    let config = |properties: &str| home.write("config.toml", topics.group_config(properties));
    succeeds(&["check", "--config", &config("'group.protocol' = 'consumer'")]);
    for (properties, cause) in [
        ("'group.protocol' = 'consumer', 'session.timeout.ms' = '6000'", "session.timeout.ms"),
        ("'security.protocol' = 'SSL', 'ssl.ca.location' = 'absent.pem'", "ssl.ca.location"),
        ("acks = '1'", "acks"),
    ] {
        assert_holds(&fails(&["check", "--config", &config(properties)]), &[cause]);
    }
}
