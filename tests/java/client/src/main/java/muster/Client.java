package muster;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.stream.Collectors;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.client.discovery.DiscoveryClient;

/** An ordinary Spring Cloud service, driven as tests/clients/README.md describes. */
@SpringBootApplication
public class Client {
    public static void main(String[] args) throws IOException {
        try (var context = SpringApplication.run(Client.class, args)) {
            var discovery = context.getBean(DiscoveryClient.class);
            var questions = new BufferedReader(new InputStreamReader(System.in));
            for (String app; (app = questions.readLine()) != null; ) {
                System.out.println("found " + addresses(discovery, app));
            }
        }
    }

    private static String addresses(DiscoveryClient discovery, String app) {
        return discovery.getInstances(app).stream()
                .map(instance -> instance.getHost() + ":" + instance.getPort())
                .collect(Collectors.joining(" "));
    }
}
