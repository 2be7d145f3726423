# Written by `make monitoring`. Edit deploy/monitoring/, not this file.
apiVersion: 1
groups:
- orgId: 1
  name: truetally-page
  folder: Truetally
  interval: 30s
  rules:
  - uid: TruetallyFailOpenBurning
    title: TruetallyFailOpenBurning
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          ((sum (max by (state) (last_over_time(truetally_fleet_fail_open_rows_total{arrival="live"}[10m])) - min by (state) (min_over_time(truetally_fleet_fail_open_rows_total{arrival="live"}[1h]))) >= 20) / sum (max by (state) (last_over_time(truetally_fleet_rows_total{arrival="live",state=~"measured|hole|unanswered"}[10m])) - min by (state) (min_over_time(truetally_fleet_rows_total{arrival="live",state=~"measured|hole|unanswered"}[1h]))) > 0.144)
          and
          ((sum (max by (state) (last_over_time(truetally_fleet_fail_open_rows_total{arrival="live"}[10m])) - min by (state) (min_over_time(truetally_fleet_fail_open_rows_total{arrival="live"}[5m]))) >= 1) / sum (max by (state) (last_over_time(truetally_fleet_rows_total{arrival="live",state=~"measured|hole|unanswered"}[10m])) - min by (state) (min_over_time(truetally_fleet_rows_total{arrival="live",state=~"measured|hole|unanswered"}[5m]))) > 0.144)
          or
          ((sum (max by (state) (last_over_time(truetally_fleet_fail_open_rows_total{arrival="live"}[10m])) - min by (state) (min_over_time(truetally_fleet_fail_open_rows_total{arrival="live"}[6h]))) >= 20) / sum (max by (state) (last_over_time(truetally_fleet_rows_total{arrival="live",state=~"measured|hole|unanswered"}[10m])) - min by (state) (min_over_time(truetally_fleet_rows_total{arrival="live",state=~"measured|hole|unanswered"}[6h]))) > 0.06)
          and
          ((sum (max by (state) (last_over_time(truetally_fleet_fail_open_rows_total{arrival="live"}[10m])) - min by (state) (min_over_time(truetally_fleet_fail_open_rows_total{arrival="live"}[30m]))) >= 1) / sum (max by (state) (last_over_time(truetally_fleet_rows_total{arrival="live",state=~"measured|hole|unanswered"}[10m])) - min by (state) (min_over_time(truetally_fleet_rows_total{arrival="live",state=~"measured|hole|unanswered"}[30m]))) > 0.06)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 2m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: page
    annotations:
      summary: Across the fleet, tools are failing open and passing input through untouched.
      runbook: docs/alerts.md#truetallyfailopenburning
  - uid: TruetallyFleetSilent
    title: TruetallyFleetSilent
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (sum (max by (state) (last_over_time(truetally_fleet_rows_total{arrival="live"}[10m])) - min by (state) (min_over_time(truetally_fleet_rows_total{arrival="live"}[10m]))) == 0)
          and
          (sum (max by (state) (last_over_time(truetally_fleet_rows_total{arrival="live"}[10m] offset 7d)) - min by (state) (min_over_time(truetally_fleet_rows_total{arrival="live"}[10m] offset 7d))) >= 300)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 2m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: page
    annotations:
      summary: No team has sent a row for 10 minutes that were busy a week ago.
      runbook: docs/alerts.md#truetallyfleetsilent
  - uid: TruetallyDown
    title: TruetallyDown
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: absent(up{job="truetally"} == 1)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 2m
    noDataState: OK
    execErrState: Alerting
    labels:
      severity: page
    annotations:
      summary: No replica answers a scrape, or Prometheus knows of none.
      runbook: docs/alerts.md#truetallydown
  - uid: TruetallyIngestErrors
    title: TruetallyIngestErrors
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (sum (increase(truetally_request_duration_seconds_count{route=~"/v1/events|/ledger|/v1/logs|/v1/traces",status=~"5.."}[5m])) >= 10) / sum (increase(truetally_request_duration_seconds_count{route=~"/v1/events|/ledger|/v1/logs|/v1/traces"}[5m])) > 0.05
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 5m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: page
    annotations:
      summary: Over 5% of ingest requests fail with a server error.
      runbook: docs/alerts.md#truetallyingesterrors
  - uid: TruetallyUsageUnreadable
    title: TruetallyUsageUnreadable
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max(truetally_usage_readable) == 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 2m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: page
    annotations:
      summary: No replica can read the usage series from Postgres, so alerts on usage are blind.
      runbook: docs/alerts.md#truetallyusageunreadable
  - uid: TruetallyCanaryStale
    title: TruetallyCanaryStale
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: time() - (max (truetally_canary_last_success_timestamp_seconds) or max (last_over_time(truetally_canary_last_success_timestamp_seconds[10m]))) > 180
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 2m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: page
    annotations:
      summary: The canary's row is not being stored and read back.
      runbook: docs/alerts.md#truetallycanarystale
  - uid: TruetallyTotalsDrifted
    title: TruetallyTotalsDrifted
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (max (truetally_integrity_drifted_teams) or max (last_over_time(truetally_integrity_drifted_teams[10m]))) > 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 1m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: page
    annotations:
      summary: Stored totals differ from the rows that they sum, so a bill may be wrong.
      runbook: docs/alerts.md#truetallytotalsdrifted
  - uid: TruetallyClockSkewed
    title: TruetallyClockSkewed
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max(abs(truetally_clock_skew_seconds)) > 300
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 2m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: page
    annotations:
      summary: A replica's clock disagrees with Postgres's, so it closes and purges nothing.
      runbook: docs/alerts.md#truetallyclockskewed
  - uid: TruetallyDateUnconfirmed
    title: TruetallyDateUnconfirmed
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max(truetally_clock_unconfirmed) > 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 2m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: page
    annotations:
      summary: The date has jumped ahead. Closing and purging wait until it is confirmed or put right.
      runbook: docs/alerts.md#truetallydateunconfirmed
- orgId: 1
  name: truetally-ticket
  folder: Truetally
  interval: 2m
  rules:
  - uid: TruetallyTeamFailOpenHigh
    title: TruetallyTeamFailOpenHigh
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (sum by (team) (max by (team, state) (last_over_time(truetally_fail_open_rows_total{arrival="live"}[10m])) - min by (team, state) (min_over_time(truetally_fail_open_rows_total{arrival="live"}[30m]))) >= 10) / sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state=~"measured|hole|unanswered"}[10m])) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state=~"measured|hole|unanswered"}[30m]))) > 0.05
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 4m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: 'Team {{ $labels.team }}: over 5% of its rows failed open in the last 30 minutes.'
      runbook: docs/alerts.md#truetallyteamfailopenhigh
  - uid: TruetallyTeamFailOpenSustained
    title: TruetallyTeamFailOpenSustained
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          ((sum by (team) (max by (team, state) (last_over_time(truetally_fail_open_rows_total{arrival="live"}[10m])) - min by (team, state) (min_over_time(truetally_fail_open_rows_total{arrival="live"}[1d]))) >= 5) / sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state=~"measured|hole|unanswered"}[10m])) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state=~"measured|hole|unanswered"}[1d]))) > 0.5)
          unless
          ((sum by (team) (max by (team, state) (last_over_time(truetally_fail_open_rows_total{arrival="live"}[10m])) - min by (team, state) (min_over_time(truetally_fail_open_rows_total{arrival="live"}[30m]))) >= 10) / sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state=~"measured|hole|unanswered"}[10m])) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state=~"measured|hole|unanswered"}[30m]))) > 0.05)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 30m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: 'Team {{ $labels.team }}: over half of its rows failed open in the last day.'
      runbook: docs/alerts.md#truetallyteamfailopensustained
  - uid: TruetallyCoverageLow
    title: TruetallyCoverageLow
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state="hole"}[10m])) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state="hole"}[1h]))) >= 20) / sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state=~"measured|hole"}[10m])) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state=~"measured|hole"}[1h]))) > 0.2
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: 'Team {{ $labels.team }}: coverage was under 80% in the last hour.'
      runbook: docs/alerts.md#truetallycoveragelow
  - uid: TruetallyCoverageLowSustained
    title: TruetallyCoverageLowSustained
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          ((sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state="hole"}[10m])) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state="hole"}[1d]))) >= 10) / sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state=~"measured|hole"}[10m])) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state=~"measured|hole"}[1d]))) > 0.5)
          unless
          ((sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state="hole"}[10m])) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state="hole"}[1h]))) >= 20) / sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state=~"measured|hole"}[10m])) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state=~"measured|hole"}[1h]))) > 0.2)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 30m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: 'Team {{ $labels.team }}: coverage was under 50% in the last day.'
      runbook: docs/alerts.md#truetallycoveragelowsustained
  - uid: TruetallyTeamSilent
    title: TruetallyTeamSilent
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (time() - (max by (team) (truetally_last_row_timestamp_seconds) or max by (team) (last_over_time(truetally_last_row_timestamp_seconds[10m]))) > 7200)
          and
          ((sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state!=""}[10m] offset 7d)) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state!=""}[2h] offset 7d))) or sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state!=""}[10m] offset 1d)) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state!=""}[2h] offset 1d)))) >= 50)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: Team {{ $labels.team }} has sent nothing for two hours in which it is usually active.
      runbook: docs/alerts.md#truetallyteamsilent
  - uid: TruetallySavingsCollapsed
    title: TruetallySavingsCollapsed
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state="measured"}[10m])) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state="measured"}[1h]))) >= 50)
          and
          (sum by (team) (max by (team, state) (last_over_time(truetally_saving_rows_total[10m])) - min by (team, state) (min_over_time(truetally_saving_rows_total[1h]))) == 0)
          and
          (sum by (team) (max by (team, state) (last_over_time(truetally_fail_open_rows_total{arrival="live"}[10m])) - min by (team, state) (min_over_time(truetally_fail_open_rows_total{arrival="live"}[1h]))) / sum by (team) (max by (team, state) (last_over_time(truetally_rows_total{arrival="live",state="measured"}[10m])) - min by (team, state) (min_over_time(truetally_rows_total{arrival="live",state="measured"}[1h]))) <= 0.05)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: 'Team {{ $labels.team }}: no measured row saved anything for an hour, and fail-opens do not explain it.'
      runbook: docs/alerts.md#truetallysavingscollapsed
  - uid: TruetallyRowsRejected
    title: TruetallyRowsRejected
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (sum (increase(truetally_ingest_rows_total{outcome="rejected"}[30m])) >= 20) / sum (increase(truetally_ingest_rows_total[30m])) > 0.01
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: Over 1% of rows are rejected as invalid, and so are in no bill.
      runbook: docs/alerts.md#truetallyrowsrejected
  - uid: TruetallyRowsConflicting
    title: TruetallyRowsConflicting
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (sum (increase(truetally_ingest_rows_total{outcome="conflict"}[30m])) >= 20) / sum (increase(truetally_ingest_rows_total[30m])) > 0.001
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: Over 0.1% of rows reuse a stored request id with different values.
      runbook: docs/alerts.md#truetallyrowsconflicting
  - uid: TruetallyRowsImplausible
    title: TruetallyRowsImplausible
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: sum by (team) (max by (team, state) (last_over_time(truetally_implausible_rows_total[10m])) - min by (team, state) (min_over_time(truetally_implausible_rows_total[1h]))) >= 5
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: Team {{ $labels.team }} reports savings or overhead too large to be true.
      runbook: docs/alerts.md#truetallyrowsimplausible
  - uid: TruetallyModelUnpriced
    title: TruetallyModelUnpriced
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (max (truetally_unpriced_model_rows) or max (last_over_time(truetally_unpriced_model_rows[10m]))) >= 10
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: Rows that name a model have no cost, so totals in dollars leave them out.
      runbook: docs/alerts.md#truetallymodelunpriced
  - uid: TruetallyPriceListStale
    title: TruetallyPriceListStale
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: (max (truetally_price_list_age_seconds) or max (last_over_time(truetally_price_list_age_seconds[10m]))) > 86400 * (90 - 87 * max(truetally_price_list_refreshes))
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 3h
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: The price list is old, so new models have no price and changed prices are missed.
      runbook: docs/alerts.md#truetallypriceliststale
  - uid: TruetallyRedisAway
    title: TruetallyRedisAway
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: sum(increase(truetally_degraded_total{component="redis"}[5m]) and on (instance) truetally_redis_configured == 1) > 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: 'Redis is away: rate limits are not shared and holds are not kept.'
      runbook: docs/alerts.md#truetallyredisaway
  - uid: TruetallyLimitsUnchecked
    title: TruetallyLimitsUnchecked
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          sum (increase(truetally_unchecked_calls_total[1h])) > 0
          or
          sum(truetally_unchecked_calls_total > 0 unless last_over_time(truetally_unchecked_calls_total[1h] offset 1h))
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 1m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: Senders made calls without a check of their hard limits, which may have been passed.
      runbook: docs/alerts.md#truetallylimitsunchecked
  - uid: TruetallyAuthenticationFailing
    title: TruetallyAuthenticationFailing
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: sum by (reason) (increase(truetally_authentication_failures_total[30m])) >= 20
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 4m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: Keys or sign-ins keep being refused, for the reason {{ $labels.reason }}.
      runbook: docs/alerts.md#truetallyauthenticationfailing
  - uid: TruetallyWebhooksStuck
    title: TruetallyWebhooksStuck
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max by (stage) (truetally_webhook_oldest_waiting_seconds{stage="dispatch"}) or max by (stage) (last_over_time(truetally_webhook_oldest_waiting_seconds{stage="dispatch"}[10m]))) > 600
          or
          (max by (stage) (truetally_webhook_oldest_waiting_seconds{stage="delivery"}) or max by (stage) (last_over_time(truetally_webhook_oldest_waiting_seconds{stage="delivery"}[10m]))) > 3600
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: Webhooks have waited too long for {{ $labels.stage }}.
      runbook: docs/alerts.md#truetallywebhooksstuck
  - uid: TruetallyStripeChargeStuck
    title: TruetallyStripeChargeStuck
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (max by (state) (truetally_stripe_oldest_unsent_seconds{state="failed"}) or max by (state) (last_over_time(truetally_stripe_oldest_unsent_seconds{state="failed"}[10m]))) > 0
          or
          (max by (state) (truetally_stripe_oldest_unsent_seconds{state="waiting"}) or max by (state) (last_over_time(truetally_stripe_oldest_unsent_seconds{state="waiting"}[10m]))) > 21600
          or
          (max by (state) (truetally_stripe_oldest_unsent_seconds{state="in_review"}) or max by (state) (last_over_time(truetally_stripe_oldest_unsent_seconds{state="in_review"}[10m]))) > 86400
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: 'A charge has not reached Stripe: its state is {{ $labels.state }}.'
      runbook: docs/alerts.md#truetallystripechargestuck
  - uid: TruetallyQuotaNear
    title: TruetallyQuotaNear
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (((max by (team, meter) (truetally_quota_used) or max by (team, meter) (last_over_time(truetally_quota_used[10m]))) or (max by (team, meter, limit) (truetally_limit_used) or max by (team, meter, limit) (last_over_time(truetally_limit_used[10m])))) * 100 >= ((max by (team, meter) (truetally_quota_limit) or max by (team, meter) (last_over_time(truetally_quota_limit[10m]))) or (max by (team, meter, limit) (truetally_limit_amount) or max by (team, meter, limit) (last_over_time(truetally_limit_amount[10m])))) * 80)
          and
          (((max by (team, meter) (truetally_quota_used) or max by (team, meter) (last_over_time(truetally_quota_used[10m]))) or (max by (team, meter, limit) (truetally_limit_used) or max by (team, meter, limit) (last_over_time(truetally_limit_used[10m])))) < ((max by (team, meter) (truetally_quota_limit) or max by (team, meter) (last_over_time(truetally_quota_limit[10m]))) or (max by (team, meter, limit) (truetally_limit_amount) or max by (team, meter, limit) (last_over_time(truetally_limit_amount[10m])))))
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 4m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: Team {{ $labels.team }} has used 80% of {{ with $labels.limit }}the limit {{ . }}{{ else }}its quota{{ end }}.
      runbook: docs/alerts.md#truetallyquotanear
  - uid: TruetallyQuotaExceeded
    title: TruetallyQuotaExceeded
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: ((max by (team, meter) (truetally_quota_used) or max by (team, meter) (last_over_time(truetally_quota_used[10m]))) or (max by (team, meter, limit) (truetally_limit_used) or max by (team, meter, limit) (last_over_time(truetally_limit_used[10m])))) >= ((max by (team, meter) (truetally_quota_limit) or max by (team, meter) (last_over_time(truetally_quota_limit[10m]))) or (max by (team, meter, limit) (truetally_limit_amount) or max by (team, meter, limit) (last_over_time(truetally_limit_amount[10m]))))
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 4m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: Team {{ $labels.team }} has used all of {{ with $labels.limit }}the limit {{ . }}{{ else }}its quota{{ end }}.
      runbook: docs/alerts.md#truetallyquotaexceeded
  - uid: TruetallyReplicaUnhealthy
    title: TruetallyReplicaUnhealthy
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          max by (instance) (up{job="truetally"} == 0 or truetally_usage_readable == 0)
          and on ()
          max(truetally_usage_readable) == 1
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: The replica {{ $labels.instance }} is down or cannot read Postgres, while others can.
      runbook: docs/alerts.md#truetallyreplicaunhealthy
  - uid: TruetallyBackgroundWorkFailing
    title: TruetallyBackgroundWorkFailing
    condition: B
    data:
    - refId: A
      datasourceUid: truetally-prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: sum by (component) (increase(truetally_degraded_total{component!="redis"}[4h])) >= 3
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      queryType: math
      model:
        refId: B
        datasource:
          type: __expr__
          uid: __expr__
        type: math
        expression: is_number($A)
    for: 10m
    noDataState: OK
    execErrState: KeepLast
    labels:
      severity: ticket
    annotations:
      summary: The service keeps going on without its {{ $labels.component }}.
      runbook: docs/alerts.md#truetallybackgroundworkfailing
