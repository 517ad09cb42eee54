# What a report says. It knows nothing of how render/ shows that.
opstat_library(opstat_model
  SOURCES breakdowns.cpp derived.cpp findings.cpp hot_code.cpp known_events.cpp layers.cpp
          numbers.cpp parallel.cpp quantity.cpp quantity_text.cpp ranking.cpp report_row.cpp
          sort_key.cpp soundness.cpp trace.cpp view.cpp
          compare/comparison.cpp compare/conditions.cpp compare/gate.cpp compare/run.cpp
          compare/statistics.cpp
          tail/histograms.cpp tail/reason.cpp tail/tails.cpp
  USES opstat_capture)
