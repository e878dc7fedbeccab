WARC/1.0
WARC-Type: metadata
WARC-Target-URI: https://blog.example/
WARC-Date: 2024-05-01T10:00:00Z
Content-Type: application/json
Content-Length: 462

{"Envelope": {"WARC-Header-Metadata": {"WARC-Type": "response", "WARC-Target-URI": "https://blog.example/", "WARC-Date": "2020"}, "Payload-Metadata": {"HTTP-Response-Metadata": {"HTML-Metadata": {"Head": {}, "Links": [{"path": "A@/href", "url": "https://forecast.example/", "text": "weather forecast"}, {"path": "A@/href", "url": "https://loaf.example/", "text": "bread recipes"}, {"path": "A@/href", "url": "https://sky.example/", "text": "local weather"}]}}}}}

WARC/1.0
WARC-Type: metadata
WARC-Target-URI: https://news.example/
WARC-Date: 2024-05-01T10:00:00Z
Content-Type: application/json
Content-Length: 472

{"Envelope": {"WARC-Header-Metadata": {"WARC-Type": "response", "WARC-Target-URI": "https://news.example/", "WARC-Date": "2020"}, "Payload-Metadata": {"HTTP-Response-Metadata": {"HTML-Metadata": {"Head": {}, "Links": [{"path": "A@/href", "url": "https://sky.example/week", "text": "forecast for the week"}, {"path": "A@/href", "url": "https://forecast.example/", "text": "local rain radar"}, {"path": "A@/href", "url": "https://rail.example/", "text": "train times"}]}}}}}

