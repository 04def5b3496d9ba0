# Goes in Grafana's provisioning/datasources. Give Grafana the same PRIVIOT_QUERY_PASSWORD as
#   priviot query --listen 127.0.0.1:5433
apiVersion: 1
datasources:
  - name: priviot
    uid: priviot
    type: postgres
    url: 127.0.0.1:5433
    user: priviot
    jsonData:
      database: priviot
      sslmode: disable
      postgresVersion: 1500
    secureJsonData:
      password: $PRIVIOT_QUERY_PASSWORD
