# Reads the output of `go test -v`, also of a run nested in a test's log, and prints each failed test with its last lines.
BEGIN { kept = 25 }
$1 == "===" { running = $3; next }
$1 == "---" && $2 == "FAIL:" {
  print "--- FAIL:", $3, $4
  for (i = count[$3] > kept ? count[$3] - kept : 0; i < count[$3]; i++) print said[$3, i % kept]
  count[$3] = 0
}
$1 == "---" { next }
/^(FAIL\t|panic: )|WARNING: DATA RACE/ { print }
{ said[running, count[running]++ % kept] = substr($0, 1, 400) }
