# What a report says. It knows nothing of how render/ shows that.
opstat_library(opstat_model
  SOURCES blocks.cpp breakdowns.cpp cost.cpp findings.cpp hot_code.cpp known_events.cpp layers.cpp metric_inputs.cpp
          metrics.cpp numbers.cpp parallel.cpp phases.cpp process_choice.cpp process_sum.cpp
          quantity.cpp quantity_text.cpp query.cpp ranking.cpp report_row.cpp sort_key.cpp
          soundness.cpp stated_work.cpp thread_shares.cpp top_down.cpp trace.cpp view.cpp
          compare/comparison.cpp compare/conditions.cpp compare/gate.cpp compare/run.cpp
          compare/limit_change.cpp compare/statistics.cpp
          explain/advice.cpp explain/explanation.cpp explain/floors.cpp explain/limit.cpp
          explain/kernel_rules.cpp explain/multiplies.cpp explain/program_rules.cpp
          explain/roof_lookup.cpp
          tail/histograms.cpp tail/inference_log.cpp tail/reason.cpp tail/slowest.cpp tail/tails.cpp
  USES opstat_capture opstat_events)
