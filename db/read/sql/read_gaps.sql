SELECT started, ended, samples, reason FROM gap WHERE recording = :id AND started < :until AND ended >= :since;
