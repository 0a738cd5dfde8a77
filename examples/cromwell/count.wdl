version 1.0

workflow count {
  scatter (text in ["one two three", "four five"]) {
    call words { input: text = text }
  }
  call total { input: counts = words.count }
  output { Int sum = total.sum }
}

task words {
  input { String text }
  command <<< echo '~{text}' | wc -w >count.txt >>>
  output { File count = "count.txt" }
  runtime { docker: "debian:stable-slim" }
}

task total {
  input { Array[File] counts }
  command <<< awk '{n += $1} END {print n}' ~{sep=" " counts} >>>
  output { Int sum = read_int(stdout()) }
  runtime { docker: "debian:stable-slim" }
}
